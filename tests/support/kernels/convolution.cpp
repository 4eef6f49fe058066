#include "tests/support/kernels/convolution.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"

namespace weft::test {

std::map<std::string, std::string> Convolution::params() const {
  return {{"stride", std::to_string(stride)},
          {"pad", std::to_string(pad)},
          {"dilation", std::to_string(dilation)},
          {"groups", std::to_string(input[3] / filter[3])},
          {"relu", relu ? "true" : "false"}};
}

Tensors Convolution::seeded_inputs(DType type) const {
  return {{"input", Tensor::random(type, input, 1)},
          {"filter", Tensor::random(type, filter, 2)},
          {"bias", Tensor::random(type, {filter[0]}, 3)}};
}

Tensor Convolution::reference(const Tensors& inputs) const {
  const Tensor images = inputs.at("input").to(DType::f64), weights = inputs.at("filter").to(DType::f64);
  const auto windows = [&](int axis) {
    return (input[axis] + 2 * pad - dilation * (filter[axis] - 1) - 1) / stride + 1;
  };
  const std::int64_t height = windows(1), width = windows(2), filters = filter[0], depth = filter[3];
  const Tensor result(DType::f64, {input[0], height, width, filters});
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t k = i % filters, pixel = i / filters, image = pixel / width / height;
    const std::int64_t first_channel = k / (filters / (input[3] / depth)) * depth;
    double sum = inputs.at("bias").get({k});
    for (std::int64_t tap = 0; tap < filter[1] * filter[2]; ++tap) {
      const std::int64_t y = pixel / width % height * stride + tap / filter[2] * dilation - pad;
      const std::int64_t x = pixel % width * stride + tap % filter[2] * dilation - pad;
      if (y < 0 || y >= input[1] || x < 0 || x >= input[2]) continue;
      const double* from = images.data<double>() + ((image * input[1] + y) * input[2] + x) * input[3] + first_channel;
      const double* by = weights.data<double>() + (k * filter[1] * filter[2] + tap) * depth;
      for (std::int64_t c = 0; c < depth; ++c) sum += from[c] * by[c];
    }
    result.data<double>()[i] = relu ? std::max(sum, 0.0) : sum;
  }
  return result;
}

void Convolution::check(const Kernel& kernel, DType type) const {
  const Tensors inputs = seeded_inputs(type);
  INFO(describe(inputs.at("input")), " by ", describe(inputs.at("filter")));
  check_run(kernel, inputs, {{"output", reference(inputs).to(type)}}, std::max(0x1p-16, manifest_of(kernel).epsilon));
}

}  // namespace weft::test
