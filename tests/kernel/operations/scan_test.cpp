#include <Halide.h>
#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>
#include <weft/workload.h>

#include <cmath>
#include <random>

namespace weft::test {
namespace {

using Halide::Expr;

/// A step from the previous element, the input at this one, and what the Func held here before.
struct Recurrence {
  const char* name;
  DType type;
  int first;  ///< The first coordinate that is written. It is -1 for a scan that runs backwards.
  std::function<Expr(const Expr& previous, const Expr& input, const Expr& own)> step;
  std::function<double(double previous, double input, double own)> reference;
};

#define EITHER_WAY(step)                                                                                \
  [](const Expr& p, [[maybe_unused]] const Expr& x, [[maybe_unused]] const Expr& own) { return step; }, \
      [](double p, [[maybe_unused]] double x, [[maybe_unused]] double own) {                            \
        using std::max, std::min;                                                                       \
        return step;                                                                                    \
      }

const std::vector<Recurrence> recurrences = {
    {"sum", DType::i32, 0, EITHER_WAY(p + x)},
    {"sum in place", DType::i32, 1, EITHER_WAY(own + p)},
    {"alternating sum", DType::i32, 3, EITHER_WAY(x - p)},
    {"sum from the end", DType::f32, -1, EITHER_WAY(p + x * 2 - own)},
    {"minimum", DType::i32, 1, EITHER_WAY(min(p, x))},
    {"maximum", DType::f32, -1, EITHER_WAY(max(x, p))},
    {"product", DType::f32, 1, EITHER_WAY(p * (1 + x / 4096))},
    {"smoothing", DType::f32, 1, EITHER_WAY((3 * p + x) / 4)},
    {"gated", DType::f32, 0, EITHER_WAY(p * (x / 10) + own)},
    {"square", DType::i32, 1, EITHER_WAY(p * p + x)},
    {"maximum that a NaN resets", DType::f32, 1, EITHER_WAY(max(p, x))},
};
constexpr std::size_t splittable = 9;

class Recur : public Halide::Generator<Recur> {
 public:
  GeneratorParam<int> which{"which", 0};
  GeneratorParam<int> axis{"axis", 0};
  Input<Buffer<void, 2>> input{"input"};
  Output<Buffer<void, 2>> output{"output"};

  void generate() {
    const Recurrence& recurrence = recurrences[which];
    const Expr length = input.dim(axis).extent();
    const bool is_forward = recurrence.first >= 0;
    const Halide::RDom r(std::abs(recurrence.first), length - std::abs(recurrence.first), "r");
    const Halide::Var x("x"), y("y");
    const auto at = [&](const Expr& place) {
      return axis == 0 ? std::vector<Expr>{place, y} : std::vector<Expr>{x, place};
    };
    const Expr place = is_forward ? Expr(r) : length - 1 - r;
    Func line("line");
    line(x, y) = Halide::BoundaryConditions::repeat_edge(input)(x, y) + 1;
    line(at(place)) = recurrence.step(line(at(place + (is_forward ? -1 : 1))), input(at(place)), line(at(place)));
    output(x, y) = line(x, y);
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Recur, recur)

namespace weft::test {
namespace {

std::map<std::string, std::string> params_of(std::size_t which, int axis) {
  return {{"which", std::to_string(which)}, {"axis", std::to_string(axis)}};
}

Algorithm algorithm_for(std::size_t which, int axis = 0) {
  return Algorithm("recur", {.type = recurrences[which].type, .params = params_of(which, axis)});
}

void check_lines(const Kernel& kernel, const Recurrence& recurrence, int axis, std::int64_t length) {
  CAPTURE(length);
  constexpr std::int64_t lines = 3;
  std::mt19937 random(length);
  const Tensor input(recurrence.type, axis == 0 ? Shape{lines, length} : Shape{length, lines});
  const auto at = [&](std::int64_t line, std::int64_t place) {
    return axis == 0 ? Shape{line, place} : Shape{place, line};
  };
  for (std::int64_t i = 0; i < lines * length; ++i)
    input.set(at(i / length, i % length), static_cast<double>(random() % 19) - 9);
  const Tensor output = kernel.run({{"input", input}}).at("output").to(Device::cpu);
  double worst = 0;
  for (std::int64_t line = 0; line < lines; ++line) {
    double previous = input.get(at(line, 0)) + 1;
    for (std::int64_t step = 0; step < length; ++step) {
      const Shape place = at(line, recurrence.first < 0 ? length - 1 - step : step);
      const double x = input.get(place);
      previous = step < std::abs(recurrence.first) ? x + 1 : recurrence.reference(previous, x, x + 1);
      worst = std::max(worst, std::abs(output.get(place) - previous) / (10 + std::abs(previous)));
    }
  }
  CHECK(worst <= (is_float(recurrence.type) ? 1e-4 : 0));
}

TEST_CASE("a scan that is split gives what its steps give one by one") {
  const std::string schedule = R"(
    fast_math();
    line.update().split_scan({4, 3});
    for (Func f : {line_level0, line_level1, line_sum0, line_sum1, line_carry}) f.compute_root();)";
  for (std::size_t which = 0; which < splittable; ++which) {
    INFO(std::string(recurrences[which].name));
    const int axis = static_cast<int>(which % 2);
    const Kernel kernel = compile(algorithm_for(which, axis), ScheduleFile::parse(schedule));
    for (const std::int64_t length : {3, 4, 11, 12, 13, 24, 25, 301})
      check_lines(kernel, recurrences[which], axis, length);
  }
}

TEST_CASE("split_scan refuses what it would change") {
  const auto refusal = [](std::size_t which, const std::string& schedule, const char* cause) {
    CHECK_THROWS_WITH_AS(compile(algorithm_for(which), ScheduleFile::parse(schedule)), doctest::Contains(cause), Error);
  };
  for (std::size_t which = splittable; which < recurrences.size(); ++which)
    refusal(which, "fast_math(); line.update().split_scan({4});", "is no scan that can be split");
  refusal(0, "line.split_scan({4});", "is no scan that can be split");
  refusal(7, "line.update().split_scan({4});", "allow that with line.fast_math()");
  refusal(0, "line.update().split_scan({4, 1});", "cannot be the size");
  refusal(0, "line.update().split_scan({4096, 4096, 2});", "cannot be the size");
  refusal(0, "line.compute_root(); line.update().split_scan({4});", "make this the first call");
}

void check_auto(const Target& target, std::size_t which, int axis, std::int64_t length) {
  INFO(std::string(recurrences[which].name));
  const Workload workload("recur", {.target = target,
                                    .size = axis == 0 ? Size{length, 3} : Size{3, length},
                                    .type = recurrences[which].type,
                                    .defines = params_of(which, axis),
                                    .fast_math = true});
  const std::string schedule = workload.auto_schedule();
  INFO(schedule);
  CHECK(schedule.find("split_scan") != std::string::npos);
  const Kernel kernel = compile(workload.algorithm(), ScheduleFile::parse(schedule), target);
  for (const std::int64_t each : {length, std::int64_t{37}}) check_lines(kernel, recurrences[which], axis, each);
}

TEST_CASE("auto splits a few long lines") {
  for (const std::size_t which : {0, 3, 8}) check_auto(Target(), which, 0, 40'009);
}

TEST_CASE("auto splits scans on OpenCL" * doctest::test_suite("opencl")) {
  check_auto(Target("opencl"), 3, 0, 70'001);
  check_auto(Target("opencl"), 8, 1, 3001);
}

}  // namespace
}  // namespace weft::test
