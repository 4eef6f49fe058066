#include <weft/dim.h>

#include <cmath>
#include <functional>
#include <random>

#include "dsl/graph/ir/specialize.h"
#include "dsl/graph/ir/types.h"
#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

/// A random size, and the same computation on plain integers.
struct Sample {
  Dim dim;
  std::function<std::int64_t(std::int64_t n, std::int64_t m)> value;
};

Sample random_sample(std::mt19937& random, int depth) {
  const auto number = static_cast<std::int64_t>(random() % 13) - 6;
  if (depth == 0) {
    switch (random() % 3) {
      case 0: return {Dim("n"), [](auto n, auto) { return n; }};
      case 1: return {Dim("m"), [](auto, auto m) { return m; }};
      default: return {number, [=](auto, auto) { return number; }};
    }
  }
  const Sample a = random_sample(random, depth - 1), b = random_sample(random, static_cast<int>(random() % depth));
  const std::int64_t divisor = std::abs(number) + 1;
  switch (random() % 6) {
    case 0: return {a.dim + b.dim, [=](auto n, auto m) { return a.value(n, m) + b.value(n, m); }};
    case 1: return {a.dim - b.dim, [=](auto n, auto m) { return a.value(n, m) - b.value(n, m); }};
    case 2: return {a.dim * b.dim, [=](auto n, auto m) { return a.value(n, m) * b.value(n, m); }};
    default:
      return {floor_div(a.dim, divisor), [=](auto n, auto m) {
                return static_cast<std::int64_t>(std::floor(static_cast<double>(a.value(n, m)) / divisor));
              }};
  }
}

TEST_CASE("sizes with quotients compute as plain integers do") {
  std::mt19937 random(2);
  int with_quotients = 0, bounded = 0;
  for (int i = 0; i < 400; ++i) {
    const Sample sample = random_sample(random, 1 + i % 4);
    const std::string text = to_string(sample.dim);
    CAPTURE(text);
    CHECK(Dim(text) == sample.dim);
    const bool has_quotient = text.find("//") != std::string::npos;
    const bool is_bounded = graph::is_never_negative(sample.dim, 0);
    with_quotients += has_quotient;
    bounded += has_quotient && is_bounded;
    for (const std::int64_t n : {0, 1, 2, 5, 12, 31}) {
      const Dim partly = graph::substitute(sample.dim, {{"n", n}});
      CHECK(!partly.symbols().contains("n"));
      for (const std::int64_t m : {0, 1, 7, 30}) {
        const std::int64_t expected = sample.value(n, m);
        CHECK(sample.dim.evaluate({{"n", n}, {"m", m}}) == expected);
        CHECK(partly.evaluate({{"m", m}}) == expected);
        if (is_bounded) CHECK(expected >= 0);
      }
    }
  }
  CHECK(with_quotients > 100);
  CHECK(bounded > 50);
}

TEST_CASE("quotients have a normal form") {
  const Dim n("n"), m("m");
  CHECK(floor_div(-7, 2) == -4);
  CHECK(floor_div(4 * n + 3, 2) == 2 * n + 1);
  CHECK(floor_div(2 * n + 3, 4) == floor_div(n + 1, 2));
  CHECK(floor_div(floor_div(n + 1, 2) + 1, 2) == floor_div(n + 3, 4));
  CHECK(floor_div(n * m, m) == n);
  // A window of 3 with a padding of 1 and a stride of 2 gives as many results as a slice with a step of 2.
  CHECK(floor_div(n + 2 - 3, 2) + 1 == floor_div(n + 1, 2));

  CHECK(to_string(floor_div(n, 2)) == "n//2");
  CHECK(to_string(3 * m * floor_div(n + 1, 2)) == "3*((n + 1)//2)*m");
  CHECK(to_string(0 - floor_div(n, 2)) == "-(n//2)");
  CHECK(Dim("-n//2") == floor_div(0 - n, 2));
  CHECK(Dim("3*(n + 1)//2*m") == floor_div(3 * n + 3, 2) * m);

  CHECK(!floor_div(n, 2).symbol());
  CHECK(floor_div(n * floor_div(m, 3), 2).symbols() == std::set<std::string>{"m", "n"});
  CHECK(floor_div(n + 1, 2).terms() == Dim::Terms{{{"(n + 1)//2"}, 1}});
  CHECK(graph::is_never_negative(n - floor_div(n + 1, 2), 0));
  CHECK(!graph::is_never_negative(floor_div(n, 2) - 1, 1));
}

TEST_CASE("a bad quotient is an error") {
  for (const char* text : {"n//0", "n//m", "n//(0 - 2)"}) CHECK_ERROR(Dim{text}, "must be a positive number");
  for (const char* text : {"n//", "(n", "n)", "()", "n///2"}) CHECK_ERROR(Dim{text}, "is not a size");
  CHECK_ERROR(Dim(std::string(100000, '(')), "is not a size");
  CHECK_ERROR(Dim("n//2").evaluate({}), "n has no value");
  const auto grow = [] {
    for (Dim size("n");;) size = floor_div(size * size + 1, 3);
  };
  CHECK_ERROR(grow(), "a quotient in a symbolic size may have at most");
}

}  // namespace
}  // namespace weft::test
