#pragma once

#include <Halide.h>

#include <numbers>

namespace weft::ops {

/// Unlike max(x, 0), this keeps a NaN.
inline Halide::Expr relu(const Halide::Expr& x) { return Halide::select(x < 0, Halide::cast(x.type(), 0), x); }

/// The exact GELU, x·Φ(x), of an f32.
inline Halide::Expr gelu(const Halide::Expr& x) {
  return 0.5f * x * (1.0f + Halide::erf(x * (std::numbers::sqrt2_v<float> / 2)));
}

}  // namespace weft::ops
