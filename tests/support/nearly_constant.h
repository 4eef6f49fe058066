#pragma once

#include <weft/tensor.h>

#include <cstdint>

namespace weft::test {

/// Seeded f32 values so near to one that a running sum of them rounds the same way at every step, and drifts.
inline Tensor nearly_constant(const Shape& shape, std::uint64_t seed, double value = 0.7, double spread = 1e-5) {
  Tensor tensor = Tensor::random(DType::f32, shape, seed);
  auto* const first = tensor.data<float>();
  for (float *element = first, *end = first + tensor.size(); element != end; ++element) {
    *element = static_cast<float>(value + spread * *element);
  }
  return tensor;
}

}  // namespace weft::test
