// The splitting of loops under a `where` predicate, on the generator `band`.

#include <doctest/doctest.h>
#include <weft/compile.h>

#include "dsl/tools/explain/show.h"
#include "tests/support/kernels/checked_run.h"

namespace weft::test {
namespace {

const char* const vectors = "sum.update().split(x, x, xi, 16).reorder(xi, r).vectorize(xi, 8).unroll(xi);";
const char* const copies = "sum.update().split(x, x, xi, 3).reorder(xi, r).unroll(xi).unroll(r, 2);";
const char* const across = "sum.update().reorder(x, r).vectorize(x, 4);";

struct Band {
  int low, high;
  bool holes = false;

  Algorithm algorithm() const {
    return Algorithm("band", {.params = {{"low", std::to_string(low)},
                                         {"high", std::to_string(high)},
                                         {"holes", holes ? "true" : "false"}}});
  }
};

Schedule schedule_of(const Algorithm& algorithm, const char* text) {
  return ScheduleFile::parse(text).evaluate(schedule_context(algorithm, Target()));
}

void check_band(const Band& band, const char* schedule) {
  CAPTURE(schedule);
  const Algorithm algorithm = band.algorithm();
  const Kernel kernel = compile(algorithm, schedule_of(algorithm, schedule));
  for (const std::int64_t size : {1, 16, 53}) {
    for (const auto& [from, to] : {std::pair{0, 1}, {-200, 400}, {-31, 20}, {50, 130}, {20, -20}, {500, 900}}) {
      const Tensors inputs = {{"terms", Tensor::random(DType::i16, {size}, 1).to(DType::i32)},
                              {"from", Tensor(DType::i32, {})},
                              {"to", Tensor(DType::i32, {})}};
      inputs.at("from").set({}, from);
      inputs.at("to").set({}, to);
      const Tensor sums(DType::i32, {size});
      for (std::int64_t x = 0; x < size; ++x) {
        double sum = 0;
        for (std::int64_t r = 0; r < size; ++r) {
          const bool inside = band.low * x + from <= 3 * r && 3 * r < band.high * x + to;
          if (inside && (!band.holes || (x + r) % 7 != 0)) sum += inputs.at("terms").get({r});
        }
        sums.set({x}, sum);
      }
      check_run(kernel, inputs, {{"sum", sums}});
    }
  }
}

TEST_CASE("a masked sum keeps exactly its terms, whichever way its bounds slope") {
  for (const char* schedule : {vectors, copies, across}) {
    check_band({1, 2}, schedule);
    check_band({-2, -1, /*holes=*/true}, schedule);
  }
}

TEST_CASE("a masked loop of vectors has a middle with no tests, unless the schedule keeps it whole") {
  const Algorithm algorithm = Band{1, 2}.algorithm();
  const auto has_plain_middle = [&](const std::string& schedule) {
    const std::string code = show_code(algorithm, schedule_of(algorithm, schedule.c_str()), Target(), "stmt");
    const std::string start = "for (sum.s1.r$x, sum.s1.r$x.steady_start";
    for (std::size_t at = code.find(start); at != std::string::npos; at = code.find(start, at + 1)) {
      if (code.substr(at, code.find('}', at) - at).find("predicate") == std::string::npos) return true;
    }
    return false;
  };
  CHECK(has_plain_middle(vectors));
  CHECK_FALSE(has_plain_middle(std::string(vectors) + "sum.update().never_partition(r);"));
}

}  // namespace
}  // namespace weft::test
