#pragma once

#include <weft/tensor.h>

#include <compare>
#include <cstdint>
#include <string>

namespace weft {

/// Where integers that are data may point: at elements of an axis, or at the first of several rows along it.
struct IndexRange {
  std::string node;  ///< What messages call the node that uses them, if they name it.
  DType index_type = DType::i32;
  DType data_type = DType::f32;
  Shape data_shape;
  int axis = 0;
  /// How many rows follow from a position. 0 stands for indices, of which negative ones count from the end.
  std::int64_t rows = 0;

  /// Bounds for the values of `load_as_integer`, which shows the upper half of u64 as negative.
  std::int64_t lowest() const;
  std::int64_t highest() const;

  /// Throws the Error for a value outside those bounds.
  [[noreturn]] void refuse(std::int64_t value) const;

  auto operator<=>(const IndexRange&) const = default;
};

/// Refuses the first element of a tensor on the CPU that lies outside the range.
void check_indices(const Tensor& indices, const IndexRange& range);

}  // namespace weft
