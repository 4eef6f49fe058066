#pragma once

// Ops that move elements along one axis. A `Line` reads an operand at a position on that axis.

#include <Halide.h>

#include <functional>
#include <vector>

#include "pointwise.h"

namespace weft::ops {

using Line = std::function<Expr(const Expr& position)>;

/// Takes each pair (x₀, x₁) to (−x₁, x₀).
inline Expr rot_pairs(const Line& x, const Expr& position) {
  const Expr first = position / 2 * 2;
  return Halide::select(position % 2 == 0, neg(x(first + 1)), x(first));
}

/// Converts an index to i32 and hides its bounds. Otherwise Halide would load a scalar index on the host, to infer the
/// bounds of the buffer that it indexes.
inline Expr opaque(const Expr& index) {
  using Halide::Internal::Call;
  return Call::make(Halide::Int(32), Call::div_round_to_zero, {convert(Halide::Int(32), index), 1}, Call::Intrinsic);
}

/// The position that an index means. A negative one counts from the end. One that is out of range is for the caller to
/// refuse, and gives some position within the extent.
inline Expr wrapped_index(const Expr& index, const Expr& extent) {
  const Expr near = Halide::clamp(opaque(index), -extent, extent - 1);
  return Halide::clamp(Halide::select(near < 0, near + extent, near), 0, extent - 1);
}

/// The position that is nearest to an index of any integer type.
inline Expr clipped_index(const Expr& index, const Expr& extent) {
  const Halide::Type type = index.type().bits() < 32 ? Halide::Int(32) : index.type();
  const Expr near = Halide::clamp(Halide::cast(type, index), 0, Halide::cast(type, Halide::Int(32).max()));
  return Halide::clamp(opaque(near), 0, extent - 1);
}

/// `extents` are those of the parts.
inline Expr concat(const std::vector<Line>& parts, const std::vector<Expr>& extents, const Expr& position) {
  Expr result;
  Expr start = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Expr value = parts[i](Halide::clamp(position - start, 0, extents[i] - 1));
    result = i == 0 ? value : Halide::select(position < start, result, value);
    start += extents[i];
  }
  return result;
}

}  // namespace weft::ops
