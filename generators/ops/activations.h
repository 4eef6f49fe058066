#pragma once

#include <Halide.h>

#include <numbers>

#include "pointwise.h"

namespace weft::ops {

/// Unlike max(x, 0), this keeps a NaN.
inline Expr relu(const Expr& x) { return Halide::select(x < 0, Halide::cast(x.type(), 0), x); }

/// The exact GELU, x·Φ(x).
inline Expr gelu(const Expr& x) {
  return constant(x.type(), 0.5) * x * (1 + ops::erf(x * constant(x.type(), std::numbers::sqrt2 / 2)));
}

inline Expr silu(const Expr& x) { return x / (1 + ops::exp(neg(x))); }

}  // namespace weft::ops
