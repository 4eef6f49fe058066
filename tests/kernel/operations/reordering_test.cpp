#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/agreement.h"

namespace weft::test {
namespace {

using Halide::Expr;
using Halide::Tuple;

/// A running value and a position, with the term and its position.
template <class T>
struct Step {
  T value, position, term, r;
};

struct Reduction {
  const char* name;
  DType type;
  double start;
  std::function<Tuple(const Step<Expr>&)> update;
  std::function<std::pair<double, double>(const Step<double>&)> reference;
  bool in_runs, in_any_order;
};

using S = const Step<Expr>&;
using D = const Step<double>&;
using Pair = std::pair<double, double>;

Expr u8(const Expr& x) { return Halide::cast<std::uint8_t>(x); }

const std::vector<Reduction> reductions = {
    {"sum", DType::u8, 3, [](S s) { return Tuple(s.value - s.term + 1); },
     [](D s) { return Pair(int(s.value - s.term + 257) % 256, 0); }, true, true},
    {"saturating sum", DType::u8, 0, [](S s) { return Tuple(saturating_add(s.value, s.term / 64)); },
     [](D s) { return Pair(std::min(s.value + std::floor(s.term / 64), 255.0), 0); }, true, true},
    {"sum with another ceiling", DType::u8, 0,
     [](S s) { return Tuple(u8(min(Halide::cast<std::uint16_t>(s.value) + s.term, 300))); },
     [](D s) { return Pair(int(std::min(s.value + s.term, 300.0)) % 256, 0); }, false, false},
    {"latch", DType::u8, 0, [](S s) { return Tuple(select(s.value > 255 - s.term, u8(255), s.term)); },
     [](D s) { return Pair(s.value > 255 - s.term ? 255 : s.term, 0); }, false, false},
    {"a sum that feeds another", DType::i32, 0, [](S s) { return Tuple(s.value + s.term, s.value + s.r); },
     [](D s) { return Pair(s.value + s.term, s.value + s.r); }, false, false},
    {"last greatest", DType::u8, 0,
     [](S s) { return Tuple(max(s.value, s.term), select(s.value > s.term, s.position, s.r)); },
     [](D s) { return s.value > s.term ? Pair(s.value, s.position) : Pair(s.term, s.r); }, true, false},
    {"last least float", DType::f32, 999,
     [](S s) { return Tuple(min(s.value, s.term), select(s.value < s.term, s.position, s.r)); },
     [](D s) { return s.value < s.term ? Pair(s.value, s.position) : Pair(s.term, s.r); }, false, false},
    {"greatest float", DType::f32, -999, [](S s) { return Tuple(max(s.value, s.term)); },
     [](D s) { return Pair(std::fmax(s.value, s.term), 0); }, true, true},
    {"least float", DType::f32, 999, [](S s) { return Tuple(min(s.term, s.value)); },
     [](D s) { return Pair(std::fmin(s.value, s.term), 0); }, true, true},
    {"a choice that a NaN resets", DType::f32, -999,
     [](S s) { return Tuple(select(s.value > s.term, s.value, s.term)); },
     [](D s) { return Pair(s.value > s.term ? s.value : s.term, 0); }, false, false},
};

class Reduce : public Halide::Generator<Reduce> {
 public:
  GeneratorParam<int> which{"which", 0};
  GeneratorParam<std::string> kept{"kept", ""};  ///< The loop, `ro` or `ri`, that its own rfactor keeps.
  Input<Buffer<void, 1>> input{"input"};
  Output<Buffer<void, 0>> value{"value"}, position{"position"};

  void generate() {
    const Reduction& reduction = reductions[which];
    const RDom r(0, input.width(), "r");
    const Expr start = Halide::Internal::make_const(input.type(), reduction.start);
    const bool has_position = reduction.update({start, 0, start, 0}).size() == 2;
    Func total("total");
    total() = has_position ? Tuple(start, 0) : Tuple(start);
    total() = reduction.update(has_position ? Step<Expr>{total()[0], total()[1], input(r), r}
                                            : Step<Expr>{total(), {}, input(r), r});
    if (!kept.value().empty()) {
      const Halide::RVar outer("ro"), inner("ri");
      total.update().split(r, outer, inner, 16).rfactor(kept.value() == "ro" ? outer : inner, Var("u"));
    }
    value() = has_position ? Expr(total()[0]) : Expr(total());
    position() = has_position ? Expr(total()[1]) : Expr(0);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Reduce, reduce)

namespace weft::test {
namespace {

Algorithm algorithm_for(std::size_t which, const std::string& kept = "") {
  GeneratorOptions options{.type = reductions[which].type, .params = {{"which", std::to_string(which)}}};
  if (!kept.empty()) options.params["kept"] = kept;
  return Algorithm("reduce", options);
}

std::size_t index_of(const std::string& name) {
  return std::ranges::find(reductions, name, &Reduction::name) - reductions.begin();
}

/// Few distinct values, so that there are ties. Floats have their extremes early, and NaNs after them.
Tensor terms_of(DType type) {
  std::mt19937 random(3);
  Tensor terms(type, {101});
  for (std::int64_t i = 0; i < terms.size(); ++i) terms.set({i}, 50.0 * static_cast<double>(random() % 5));
  if (!is_float(type)) return terms;
  terms.set({2}, -7);
  terms.set({3}, 700);
  for (const std::int64_t i : {16, 37, 95}) terms.set({i}, NAN);
  return terms;
}

Pair result_of(const Reduction& reduction, const Tensor& terms) {
  Pair result(reduction.start, 0);
  for (std::int64_t r = 0; r < terms.size(); ++r) {
    result = reduction.reference({result.first, result.second, terms.get({r}), static_cast<double>(r)});
  }
  return result;
}

void check_result(const Algorithm& algorithm, const std::string& schedule, const Reduction& reduction) {
  const Tensor terms = terms_of(reduction.type);
  const Tensors outputs = compile(algorithm, ScheduleFile::parse(schedule)).run({{"input", terms}});
  const auto [value, position] = result_of(reduction, terms);
  CHECK(outputs.at("value").get({}) == value);
  CHECK(outputs.at("position").get({}) == position);
}

TEST_CASE("a reduction is reordered only where its result stays, ties and NaN included") {
  const struct {
    const char* text;
    bool keeps_order, in_runs;
  } schedules[] = {{".unroll(ri)", true, true},
                   {".rfactor(ro, u).compute_root()", false, true},
                   {".rfactor(ri, u).compute_root().update().vectorize(u)", false, false},
                   {".reorder(ro, ri)", false, false},
                   {".atomic().vectorize(ri)", false, false},
                   {".atomic(true).parallel(ro)", false, false}};
  for (std::size_t which = 0; which < reductions.size(); ++which) {
    const Reduction& reduction = reductions[which];
    const Algorithm algorithm = algorithm_for(which);
    for (const auto& schedule : schedules) {
      INFO(std::string(reduction.name), " under ", std::string(schedule.text));
      const std::string text =
          std::string("fast_math(); total.compute_root().update().split(r, ro, ri, 16)") + schedule.text + ";";
      if (schedule.keeps_order || (schedule.in_runs ? reduction.in_runs : reduction.in_any_order)) {
        check_result(algorithm, text, reduction);
      } else {
        CHECK_THROWS_WITH_AS(compile(algorithm, ScheduleFile::parse(text)),
                             doctest::Contains("on the order of its steps"), Error);
      }
    }
  }
}

TEST_CASE("an rfactor that a generator always makes is held to the same rule") {
  for (const char* name : {"sum", "latch", "last greatest", "last least float"}) {
    const std::size_t which = index_of(name);
    for (const std::string kept : {"ro", "ri"}) {
      INFO(std::string(name), " keeping ", kept);
      if (kept == "ro" ? reductions[which].in_runs : reductions[which].in_any_order) {
        check_result(algorithm_for(which, kept), "", reductions[which]);
      } else {
        CHECK_THROWS_WITH_AS(algorithm_for(which, kept), doctest::Contains("on the order of its steps"), Error);
      }
    }
  }
}

/// Halide knows no rule for a difference, and takes a lock for an update that reads its running value twice.
class Tally : public Halide::Generator<Tally> {
 public:
  Input<Buffer<int, 1>> input{"input"};
  Output<Buffer<int, 1>> count{"count"}, debt{"debt"};

  void generate() {
    const Var bin("bin");
    const RDom r(0, input.width(), "r");
    count(bin) = 0;
    count(bin) = select(input(r) == 50 * bin, count(bin) + 1, count(bin));
    debt(bin) = bin;
    debt(bin) -= input(r);
    for (auto* output : {&count, &debt}) output->dim(0).set_bounds(0, 5);
  }
};

TEST_CASE("an atomic update may be a difference, or need a lock") {
  const Tensor terms = terms_of(DType::i32);
  const std::span values(terms.data<int>(), terms.size());
  for (const std::string loop : {"parallel(r, 4)", "vectorize(r, 8)"}) {
    const auto schedule = ScheduleFile::parse("for (Func f : {count, debt}) f.update().atomic()." + loop + ";");
    const Tensors outputs = compile(Algorithm("tally"), schedule).run({{"input", terms}});
    for (int bin = 0; bin < 5; ++bin) {
      CHECK(outputs.at("count").get({bin}) == std::ranges::count(values, 50 * bin));
      CHECK(outputs.at("debt").get({bin}) == bin - std::reduce(values.begin(), values.end()));
    }
  }
}

TEST_CASE("an integer gets no tolerance for its size, and a position none at all") {
  const auto agrees = [](std::int64_t actual, std::int64_t expected, double epsilon) {
    const Tensor ours(DType::i64, {1}), theirs(DType::i64, {1});
    *ours.data<std::int64_t>() = actual;
    *theirs.data<std::int64_t>() = expected;
    return !compare_tensors(ours, theirs, epsilon).mismatch;
  };
  constexpr double epsilon = 0x1p-13;
  CHECK(agrees(100'029, 100'030, epsilon));
  CHECK_FALSE(agrees(100'015, 100'030, epsilon));
  CHECK_FALSE(agrees((1LL << 60) + 2, 1LL << 60, epsilon));
  const Algorithm algorithm = algorithm_for(index_of("last least float"));
  CHECK(epsilon_of_output(algorithm, "position", epsilon) == 0);
  CHECK(epsilon_of_output(algorithm, "value", epsilon) == epsilon);
  const Algorithm casts("operations", {.type = DType::f32});
  CHECK(epsilon_of_output(casts, "out.1", epsilon) == epsilon);  // The cast to u8.
}

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Tally, tally)
