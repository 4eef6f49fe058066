#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "tests/support/kernels/attention.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/convolution.h"
#include "tests/support/kernels/shipped.h"
#include "tests/support/kernels/stages.h"

namespace weft::test {
namespace {

/// A pipeline, and the parameter that is set, if any.
const std::vector<std::pair<std::string, std::string>> forms = {
    {"softmax", ""},    {"rms_norm", ""}, {"rms_norm", "add_residual"}, {"rope", ""},
    {"rope", "halves"}, {"swiglu", ""},   {"conv2d", "relu"},           {"gemm_int4", ""}};

/// Tighter than `inexact`, since a softmax's values are far below 1.
constexpr double row_epsilon = 0x1p-19;

bool is_set(const Variant& variant, const std::string& param) {
  const auto& params = variant.selection.params;
  return params.contains(param) && params.at(param) == "true";
}

Tensor scaled(const Tensor& tensor, double factor) {
  const Tensor wide = tensor.to(DType::f64);
  std::for_each_n(wide.data<double>(), wide.size(), [&](double& value) { value *= factor; });
  return wide.to(tensor.type());
}

/// Calls `check` on seeded tensors of each shape, and then on one of the first shape in which five rows hold
/// infinities, NaN and zeros.
void for_each_input(DType type, const std::vector<Shape>& shapes, const std::function<void(const Tensor&)>& check) {
  for (const Shape& shape : shapes) {
    const Tensor x = Tensor::random(type, shape, 1);
    INFO(describe(x));
    check(x);
  }
  const Tensor x = Tensor::random(type, shapes[0], 2);
  const std::int64_t width = x.shape().back();
  const Tensor rows = x.reshape({x.size() / width, width});
  rows.set({0, width - 1}, NAN);
  rows.set({1, 0}, INFINITY);
  rows.set({2, width / 2}, -INFINITY);
  for (std::int64_t i = 0; i < width; ++i) {
    rows.set({3, i}, -INFINITY);
    rows.set({4, i}, 0);
  }
  INFO("with special values");
  check(x);
}

/// Widths below, at and beyond the lanes of each target, in whole vectors and not.
const std::vector<Shape> row_shapes = {{9, 1091}, {2, 5, 4096}, {3, 576}, {1, 1}, {7, 31}, {3, 2, 33}, {1, 20011}};

void check_softmax(const Kernel& kernel, DType type) {
  const auto check = [&](const Tensor& x) {
    check_run(kernel, {{"x", x}}, {{"output", reference_softmax(x).to(type)}}, row_epsilon);
  };
  for_each_input(type, row_shapes, check);
  check(scaled(Tensor::random(type, {5, 600}, 3), 1000));
}

void check_rms_norm(const Kernel& kernel, DType type, bool add_residual) {
  const Tensor eps(DType::f32, {});
  eps.set({}, 0.25);
  for_each_input(type, row_shapes, [&](const Tensor& x) {
    Tensors inputs = {{"x", x}, {"gain", Tensor::random(type, {x.shape().back()}, 3)}}, expected;
    if (x.rank() == 3) inputs["eps"] = eps;
    if (add_residual) {
      inputs["residual"] = Tensor::random(type, x.shape(), 4);
      expected["sum"] = reference_sum(x, inputs["residual"]).to(type);
    }
    const Tensor& value = add_residual ? expected["sum"] : x;
    expected["output"] = reference_rms_norm(value, inputs["gain"], x.rank() == 3 ? 0.25 : 1e-5).to(type);
    check_run(kernel, inputs, expected, row_epsilon);
  });
}

void check_rope(const Kernel& kernel, DType type, bool halves) {
  const std::vector<Shape> shapes = {{2, 5, 19, 128}, {1, 8, 32, 64}, {1, 3, 7, 80}, {1, 2, 11, 96},
                                     {1, 5, 5, 256},  {1, 1, 1, 2},   {3, 2, 5, 38}, {1, 1, 1, 64}};
  for_each_input(type, shapes, [&](const Tensor& x) {
    const Shape angles = {x.shape()[2], x.shape()[3] / 2};
    const Tensor cos = Tensor::random(type, angles, 3), sin = Tensor::random(type, angles, 4);
    check_run(kernel, {{"x", x}, {"cos", cos}, {"sin", sin}},
              {{"output", reference_rope(x, cos, sin, halves).to(type)}}, row_epsilon);
  });
}

void check_swiglu(const Kernel& kernel, DType type) {
  for_each_input(type, {{139, 131}, {2, 128, 64}, {1, 1}, {3, 7, 13}}, [&](const Tensor& x) {
    const std::int64_t depth = x.shape().back();
    const auto weights = [&](std::uint64_t seed) {
      return scaled(Tensor::random(type, {depth, 3 * depth}, seed), 1 / std::sqrt(depth));
    };
    const Tensor w_gate = weights(3), w_up = weights(4);
    check_run(kernel, {{"x", x}, {"w_gate", w_gate}, {"w_up", w_up}},
              {{"output", reference_swiglu(x, w_gate, w_up).to(type)}}, inexact);
  });
}

void check_conv2d(const Kernel& kernel, DType type, bool relu) {
  for (const auto& [input, filter] : std::vector<std::pair<Shape, Shape>>{
           {{2, 13, 19, 24}, {72, 3, 2, 24}}, {{1, 3, 3, 1}, {1, 3, 3, 1}}, {{3, 5, 9, 3}, {5, 1, 4, 3}}}) {
    Convolution{.input = input, .filter = filter, .relu = relu}.check(kernel, type);
  }
}

void check_gemm_int4(const Kernel& kernel, DType type) {
  for (const auto& [m, n, k] : {std::array<std::int64_t, 3>{37, 139, 416}, {1, 72, 256}, {1, 1, 1}, {3, 7, 131}}) {
    const Tensor a = Tensor::random(type, {m, k}, 1), codes = Tensor::random(DType::u8, {n, (k + 1) / 2}, 2),
                 scales(type, {n, (k + 127) / 128}), sums(DType::f64, {m, n});
    // With scales that are powers of two, a weight is the same in every type.
    for (std::int64_t i = 0; i < scales.size(); ++i) scales.set({i % n, i / n}, std::ldexp(i % 2 * 2 - 1, -4 - i % 3));
    for (std::int64_t i = 0; i < m * n; ++i) {
      double sum = 0;
      for (std::int64_t j = 0; j < k; ++j) {
        const int code = (static_cast<int>(codes.get({i % n, j / 2})) >> (j % 2 * 4)) % 16;
        sum += a.get({i / n, j}) * (code - 8) * scales.get({i % n, j / 128});
      }
      sums.set({i / n, i % n}, sum);
    }
    check_run(kernel, {{"a", a}, {"codes", codes}, {"scales", scales}}, {{"output", sums.to(type)}}, inexact);
  }
}

void check_attention(const Kernel& kernel, DType type) {
  for (const AttentionShape& shape : {AttentionShape{2, 4, 2, 67, 131, 24}, {1, 1, 1, 5, 3, 16}}) {
    const Tensors inputs = attention_inputs(shape, type);
    check_run(kernel, inputs, {{"output", reference_attention(inputs).to(type)}}, inexact);
  }
}

}  // namespace

bool is_stage(const std::string& pipeline) {
  return std::ranges::any_of(forms, [&](const auto& form) { return form.first == pipeline; }) ||
         pipeline == "attention";
}

void check_stage(const Variant& variant, const Kernel& kernel) {
  const std::string& pipeline = variant.algorithm.name();
  const DType type = variant.selection.type;
  if (pipeline == "softmax") return check_softmax(kernel, type);
  if (pipeline == "rms_norm") return check_rms_norm(kernel, type, is_set(variant, "add_residual"));
  if (pipeline == "rope") return check_rope(kernel, type, is_set(variant, "halves"));
  if (pipeline == "swiglu") return check_swiglu(kernel, type);
  if (pipeline == "conv2d") return check_conv2d(kernel, type, is_set(variant, "relu"));
  if (pipeline == "gemm_int4") return check_gemm_int4(kernel, type);
  check_attention(kernel, type);
}

std::vector<Selection> stage_selections(const Selection& like, const std::vector<DType>& types) {
  std::vector<Selection> selections;
  for (const DType type : types) {
    for (const auto& [pipeline, param] : forms) {
      Selection& selection = selections.emplace_back(like);
      selection.prefix = pipeline;
      selection.type = type;
      if (!param.empty()) selection.params[param] = "true";
    }
  }
  return selections;
}

}  // namespace weft::test
