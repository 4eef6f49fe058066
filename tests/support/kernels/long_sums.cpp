#include "tests/support/kernels/long_sums.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/attention.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/stages.h"
#include "tests/support/nearly_constant.h"

namespace weft::test {
namespace {

constexpr std::int64_t long_k = 12'007;
constexpr std::int64_t long_row = 1'500'007;

void check_output(const Kernel& kernel, const Tensors& inputs, const Tensor& expected) {
  check_run(kernel, inputs, {{"output", expected.to(DType::f32)}}, 0x1p-17);
}

void check_softmax(const Kernel& kernel) {
  // A peak far enough up that no weight is near 1, whose sums are exact, and near enough not to outweigh them.
  const Tensor x = nearly_constant({2, long_row}, 1);
  x.set({0, 5}, 1);
  x.set({1, long_row - 1}, 1.1);
  check_output(kernel, {{"x", x}}, reference_softmax(x));
}

void check_rms_norm(const Kernel& kernel) {
  const Tensor x = nearly_constant({2, long_row}, 1), gain = nearly_constant({long_row}, 2);
  check_output(kernel, {{"x", x}, {"gain", gain}}, reference_rms_norm(x, gain, 1e-5));
}

/// The first key is the peak, and the others have nearly equal weights.
void check_attention(const Kernel& kernel) {
  const Tensors inputs = {{"q", nearly_constant({1, 1, 50, 4}, 1)},
                          {"k", nearly_constant({1, 1, long_k, 4}, 2)},
                          {"v", nearly_constant({1, 1, long_k, 64}, 3)}};
  inputs.at("k").set({0, 0, 0, 0}, 1.7);
  check_output(kernel, inputs, reference_attention(inputs));
}

}  // namespace

void check_long_sums(const Variant& variant) {
  const std::string& pipeline = variant.algorithm.name();
  const Kernel kernel = compile(variant.algorithm, variant.schedule, variant.selection.target);
  if (pipeline == "softmax") return check_softmax(kernel);
  if (pipeline == "rms_norm") return check_rms_norm(kernel);
  if (pipeline == "attention") return check_attention(kernel);

  const bool on_cpu = variant.selection.target.api() == Target::Api::cpu;
  const Tensor a = nearly_constant({on_cpu ? 9 : 65, long_k}, 1), b = nearly_constant({long_k, 131}, 2);
  if (pipeline == "swiglu") {
    const Tensor up = nearly_constant(b.shape(), 3, 0.3);
    check_run(kernel, {{"x", a}, {"w_gate", b}, {"w_up", up}}, {{"output", reference_swiglu(a, b, up).to(DType::f32)}},
              0x1p-16);
  } else if (pipeline == "gemm_int4") {
    // Each code is 9, so a weight is its scale.
    const Tensor codes(DType::u8, {131, (long_k + 1) / 2}), scales = nearly_constant({131, (long_k + 127) / 128}, 2);
    std::fill_n(codes.data<std::uint8_t>(), codes.size(), 0x99);
    for (std::int64_t i = 0; i < b.size(); ++i)
      b.data<float>()[i] = scales.data<float>()[i % 131 * scales.shape()[1] + i / 131 / 128];
    check_run(kernel, {{"a", a}, {"codes", codes}, {"scales", scales}}, reference_outputs("gemm", {{"a", a}, {"b", b}}),
              0x1p-17);
  } else {
    Tensors inputs = {{"a", a}, {"b", b}};
    if (pipeline == "gemm_bias_gelu") inputs["bias"] = Tensor::random(DType::f32, {131}, 3);
    check_run(kernel, inputs, reference_outputs(pipeline, inputs), 0x1p-17);
  }
  CHECK_MESSAGE(!has_run_guarded(kernel), "these sizes are below this schedule's tiles, so they miss its fast code");
}

}  // namespace weft::test
