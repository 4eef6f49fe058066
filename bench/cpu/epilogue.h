#pragma once

namespace weft::bench {

/// Adds `bias` to a row of `pre` in place, and writes the erf GELU of the sums to `output`.
void add_bias_and_gelu(float* __restrict pre, const float* __restrict bias, float* __restrict output, int count);

}  // namespace weft::bench
