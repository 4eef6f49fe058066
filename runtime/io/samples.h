#pragma once

// Conversions of a picture's samples, with the scaling of Halide's own image tools: full intensity is 1 in a float,
// and the largest value of an unsigned integer.

#include <weft/tensor.h>

#include <cstdint>

namespace weft {

/// Whether the type is a float, u8, u16 or u32.
bool is_sample_type(DType type);

struct ScaledSamples {
  Tensor tensor;             ///< Dense, and on the CPU.
  std::int64_t clamped = 0;  ///< The number of floats that were NaN, or that rounded to outside the integer's range.
};

ScaledSamples scale_samples(const Tensor& samples, DType type);

}  // namespace weft
