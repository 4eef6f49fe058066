#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <vector>

namespace weft::graph {

/// A tensor's elements in row-major order. A double holds each type of a graph exactly.
std::vector<double> load_elements(const Tensor& tensor);

/// A value as the op `cast` converts it, but for the last rounding from f32 to a half.
double convert(double value, DType type);

/// Converts the values by the rules of `cast`, and stores them in a dense tensor on the CPU.
void store_elements(std::vector<double> values, const Tensor& to);

/// An i64 tensor on the CPU as i32, and any other as it is. NumPy and PyTorch save whole numbers as i64 unless they are
/// told otherwise. An element that does not fit is an Error.
Tensor narrow_integers(const Tensor& tensor);

/// The low 32 bits, as an i32.
inline double wrap_to_i32(std::int64_t value) { return static_cast<std::int32_t>(value); }

/// A view that repeats a tensor by NumPy's rule. The tensor must outlive it.
Tensor broadcast_view(const Tensor& tensor, const Shape& shape);

/// A shape as three extents: what lies outside an axis, the axis, and what lies inside it.
struct AroundAxis {
  std::int64_t outer = 1, extent = 1, inner = 1;
};
AroundAxis around_axis(const Shape& shape, std::int64_t axis);

}  // namespace weft::graph
