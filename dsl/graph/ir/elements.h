#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <vector>

namespace weft::graph {

/// Holds an integer of any type exactly.
using Whole = __int128_t;

/// A tensor's elements in row-major order. They are exact, but for 64-bit integers beyond 2^53.
std::vector<double> load_elements(const Tensor& tensor);
/// The same for integers or bools, which are all exact.
std::vector<Whole> load_wholes(const Tensor& tensor);

/// Each converts the values as the op `cast` does, and stores them in a dense tensor on the CPU.
void store_elements(const std::vector<double>& values, const Tensor& to);
void store_elements(const std::vector<Whole>& values, const Tensor& to);

/// The op `cast`, into a dense tensor on the CPU.
void cast_elements(const Tensor& from, const Tensor& to);
/// The tensor itself if it has the type, and otherwise its `cast`.
Tensor cast_to(const Tensor& tensor, DType type);

/// A number as a float type's arithmetic holds it: rounded to f32, unless the type is f64.
inline double as_computed(double value, DType type) { return type == DType::f64 ? value : static_cast<float>(value); }

/// Whether a bool or an integer type has this value.
bool holds(DType type, Whole value);
bool holds(DType type, double value);

/// `cast_to`, where an element that a bool or an integer type does not have is an Error.
Tensor exactly_as(const Tensor& tensor, DType type);

/// A view that repeats a tensor by NumPy's rule. The tensor must outlive it.
Tensor broadcast_view(const Tensor& tensor, const Shape& shape);

/// A shape as three extents: what lies outside an axis, the axis, and what lies inside it.
struct AroundAxis {
  std::int64_t outer = 1, extent = 1, inner = 1;
};
AroundAxis around_axis(const Shape& shape, std::int64_t axis);

}  // namespace weft::graph
