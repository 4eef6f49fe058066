#pragma once

// Tensors with gaps, as a graph's kernels find their operands. No stride is negative.

#include <weft/tensor.h>

#include <memory>

namespace weft::tune {

/// From a tensor's first element to its last, gaps included.
inline std::int64_t elements_spanned(const Tensor& tensor) {
  std::int64_t count = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) count += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  return count;
}

/// A view of `elements` with the shape and the strides of `model`.
inline Tensor viewed_like(const Tensor& model, const Tensor& elements) {
  return Tensor::wrap(elements.data(), model.type(), model.shape(), model.strides(), elements.device(),
                      std::make_shared<Tensor>(elements));
}

}  // namespace weft::tune
