// In a file of its own, because it alone is compiled with -ffast-math and for this processor.
#include "bench/cpu/epilogue.h"

#include <cmath>
#include <numbers>

namespace weft::bench {

void add_bias_and_gelu(float* __restrict pre, const float* __restrict bias, float* __restrict output, int count) {
  for (int i = 0; i < count; ++i) {
    const float x = pre[i] + bias[i];
    pre[i] = x;
    output[i] = 0.5F * x * (1 + erff(x / std::numbers::sqrt2_v<float>));
  }
}

}  // namespace weft::bench
