#pragma once

#include <Halide.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace weft::ops {

/// Stops the generator with a message for its user.
inline void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

/// Stops the generator unless the input is of a type that is computed with in f32.
template <class Buffer>
void require_float(const Buffer& input, const std::string& name) {
  require(input.type().is_float() && input.type().bits() <= 32, name + " must be f32, f16 or bf16");
}

/// States that a buffer starts at 0 in each dimension, and what its extents usually are.
template <class Buffer>
void start_at_zero(Buffer& buffer, const std::vector<int>& estimates) {
  for (int d = 0; d < buffer.dimensions(); ++d) buffer.dim(d).set_min(0).set_estimate(0, estimates.at(d));
}

/// States that a buffer starts at 0 and has exactly these extents.
template <class Buffer>
void set_shape(Buffer& buffer, const std::vector<Halide::Expr>& extents, const std::vector<int>& estimates) {
  start_at_zero(buffer, estimates);
  for (int d = 0; d < buffer.dimensions(); ++d) buffer.dim(d).set_extent(extents.at(d));
}

}  // namespace weft::ops
