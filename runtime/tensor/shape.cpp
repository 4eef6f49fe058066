#include "runtime/tensor/shape.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/support/fail.h"

namespace weft {

std::string describe(DType type, const Shape& shape) {
  return fmt::format("{}[{}]", to_string(type), fmt::join(shape, ", "));
}

std::size_t checked_bytes(DType type, const Shape& shape) {
  auto bytes = static_cast<std::int64_t>(size_of(type));
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail("{} has a negative extent", describe(type, shape));
    empty |= extent == 0;
    // The other extents of an empty tensor still multiply into its strides.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      fail("{} is too large: its size overflows 64 bits", describe(type, shape));
    }
  }
  return empty ? 0 : bytes;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

}  // namespace weft
