#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/compile.h>

#include <cfloat>
#include <cmath>

#include "dsl/tools/measure/agreement.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"

namespace weft::test {
namespace {

/// Every pair of awkward values, then a sweep of each function's useful range.
Tensors sample_points() {
  std::vector<float> awkward = {NAN};
  for (const float size : {0.0f, FLT_TRUE_MIN, 1e-40f, FLT_MIN, 1e-20f, 0.5f, 1.0f, 2.0f, 2.5f, 3.0f, 87.0f, 88.5f,
                           89.0f, 100.0f, 110.0f, 1e10f, FLT_MAX, INFINITY}) {
    awkward.insert(awkward.end(), {size, -size});
  }
  std::vector<std::pair<float, float>> points;
  for (const float u : awkward) {
    for (const float v : awkward) points.emplace_back(u, v);
  }
  for (int i = -3000; i <= 3000; ++i) points.emplace_back(i * 0.00391f, (i % 37) * 0.25f);
  const Shape shape = {static_cast<std::int64_t>(points.size())};
  const Tensor u(DType::f32, shape), v(DType::f32, shape);
  for (std::size_t i = 0; i < points.size(); ++i) std::tie(u.data<float>()[i], v.data<float>()[i]) = points[i];
  return {{"u", u}, {"v", v}};
}

struct Function {
  const char* output;
  double (*libm)(double u, double v);
  double ulps;
  double fast_ulps = ulps;
};

const Function functions[] = {
    {"exps", [](double u, double) { return std::exp(u); }, 2, 16},  // fast_math may join the two parts of ln 2.
    {"logs", [](double u, double) { return std::log(u); }, 4},
    {"pows", [](double u, double v) { return std::pow(u, v); }, 128},  // exp magnifies the error of v·log(u).
    {"roots", [](double u, double) { return std::pow(u, 0.25); }, 128},
    {"cubes", [](double u, double) { return std::pow(u, 3); }, 128},
    {"inverse_squares", [](double u, double) { return std::pow(u, -2); }, 128},
    {"tanhs", [](double u, double) { return std::tanh(u); }, 4},
    {"erfs", [](double u, double) { return std::erf(u); }, 4},
    {"relus", [](double u, double) { return u < 0 ? 0 : u; }, 0},
};

Tensors evaluate(bool fast, bool vectorized) {
  std::string text = fast ? "fast_math();" : "";
  for (const Function& function : functions)
    text += vectorized ? fmt::format("{}.vectorize(x, 8);", function.output) : "";
  return compile(Algorithm("maths"), ScheduleFile::parse(text)).run(sample_points());
}

/// Only fast_math may flush a denormal result, or lose a zero's sign.
bool is_near(float actual, double exact, double ulps, bool fast) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(rounded)) return std::isnan(actual);
  if (!fast && std::signbit(actual) != std::signbit(rounded)) return false;
  // A result within rounding of the largest float may overflow.
  if (std::isinf(rounded) || std::isinf(actual)) {
    return actual == rounded || (std::isfinite(exact) && std::abs(std::abs(exact) / FLT_MAX - 1) < ulps * FLT_EPSILON);
  }
  return std::abs(actual - exact) <= ulps * FLT_EPSILON * std::abs(exact) + (fast ? 2 * FLT_MIN : FLT_TRUE_MIN);
}

TEST_CASE("exp, log, pow, tanh, erf and relu follow libm in both modes") {
  const Tensors inputs = sample_points();
  for (const bool fast : {false, true}) {
    for (const bool vectorized : {false, true}) {
      const Tensors outputs = evaluate(fast, vectorized);
      for (const Function& function : functions) {
        std::vector<std::string> faults;
        for (std::int64_t i = 0; i < inputs.at("u").size() && faults.size() < 5; ++i) {
          const double u = inputs.at("u").get({i}), v = inputs.at("v").get({i});
          const float actual = outputs.at(function.output).data<float>()[i];
          if (is_near(actual, function.libm(u, v), fast ? function.fast_ulps : function.ulps, fast)) continue;
          faults.push_back(fmt::format("({}, {}) gives {}, not {}", u, v, actual, function.libm(u, v)));
        }
        CHECK_MESSAGE(faults.empty(), fmt::format("{}, fast {}, vectorized {}: {}", function.output, fast, vectorized,
                                                  fmt::join(faults, "; ")));
      }
    }
  }
}

TEST_CASE("vectorising those functions changes no bit") {
  CHECK(difference(evaluate(false, true), evaluate(false, false)).empty());
}

Tensor vector_of(const std::vector<double>& values, DType type = DType::f32) {
  Tensor tensor(type, {static_cast<std::int64_t>(values.size())});
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set({i}, values[i]);
  return tensor;
}

TEST_CASE("compare_tensors allows rounding and nothing more") {
  constexpr double bits = 0, rounding = 0x1p-13;
  const struct {
    double actual, expected, epsilon;
    bool agrees;
    DType type = DType::f32;
  } cases[] = {
      {1, 1, bits, true},
      {1 + 0x1p-23, 1, bits, false},
      {-0.0, 0.0, bits, false},
      {-NAN, NAN, bits, true},
      {8, 7, bits, false, DType::u8},
      {1.0002, 1, rounding, true},
      {1.0003, 1, rounding, false},
      {NAN, 1, rounding, false},
      {1, NAN, rounding, false},
      {INFINITY, INFINITY, rounding, true},
      {INFINITY, -INFINITY, rounding, false},
      {NAN, INFINITY, rounding, false},
      {INFINITY, 1, rounding, false},
      {1e38, INFINITY, rounding, false},
      {8, 7, rounding, true, DType::u8},
      {9, 7, rounding, false, DType::u8},
      {1, 1, rounding, true, DType::boolean},
      {0, 1, rounding, false, DType::boolean},
      {1, 0, rounding, false, DType::boolean},
      {1.0001e200, 1e200, rounding, true, DType::f64},
      {2e200, 1e200, rounding, false, DType::f64},
      {1e308, 1.7e308, rounding, false, DType::f64},
      {INFINITY, 65504, rounding, true, DType::f16},
      {INFINITY, 60000, rounding, false, DType::f16},
  };
  for (const auto& each : cases) {
    INFO(each.actual, " against ", each.expected, " with epsilon ", each.epsilon);
    const Agreement agreement =
        compare_tensors(vector_of({1, each.actual}, each.type), vector_of({1, each.expected}, each.type), each.epsilon);
    CHECK(agreement.mismatch.has_value() == !each.agrees);
  }
}

TEST_CASE("compare_tensors lets a share epsilon of the booleans differ") {
  const Tensor expected = vector_of({1, 1, 0, 0}, DType::boolean);
  CHECK(!compare_tensors(vector_of({1, 0, 0, 0}, DType::boolean), expected, 0.25).mismatch);
  CHECK(compare_tensors(vector_of({1, 0, 1, 0}, DType::boolean), expected, 0.25).mismatch);
}

TEST_CASE("both variants load for CUDA, with functions that are lifted to the host and with shuffled lanes") {
  const auto file = ScheduleFile::parse(
      "output.split(x, x, xi, 64, ShiftInwards).vectorize(xi, 2).gpu_blocks(x).gpu_lanes(xi);"
      "faded.compute_at(output, x).store_in(Register).split(x, xo, x, 32, ShiftInwards).unroll(xo).gpu_lanes(x);");
  CHECK(compile_guarded_variant(compile(Algorithm("fade"), file, Target("cuda"))).device() == Device::cuda);
}

TEST_CASE("compare_tensors finds one wrong element in a large tensor with other strides") {
  const Tensor expected = Tensor::random(DType::f32, {70, 90, 3}, 1);
  const Tensor actual = expected.permute({2, 0, 1}).dense().permute({1, 2, 0});
  CHECK(!compare_tensors(actual, expected, 0).mismatch);
  actual.set({69, 88, 1}, expected.get({69, 88, 1}) + 0.5);
  const Agreement agreement = compare_tensors(actual, expected, 0x1p-13);
  REQUIRE(agreement.mismatch);
  CHECK(agreement.mismatch->index == Shape{69, 88, 1});
  CHECK(agreement.max_abs_diff == doctest::Approx(0.5));
}

}  // namespace
}  // namespace weft::test
