#pragma once

#include <weft/tensor.h>

#include <cstddef>
#include <string>

namespace weft {

/// As in "f32[400, 600, 3]".
std::string describe(DType type, const Shape& shape);

/// The size of a dense tensor. A negative extent or a size that overflows is an Error.
std::size_t checked_bytes(DType type, const Shape& shape);

/// Row-major strides, for a shape that `checked_bytes` accepts.
Shape dense_strides(const Shape& shape);

}  // namespace weft
