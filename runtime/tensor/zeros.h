#pragma once

#include <weft/tensor.h>

namespace weft {

/// A view of one zero, with a tensor's type and shape. It is to be copied from, and never written.
inline Tensor zeros_like(const Tensor& tensor) {
  static std::int64_t zero = 0;
  return Tensor::wrap(&zero, tensor.type(), tensor.shape(), Shape(tensor.rank(), 0));
}

}  // namespace weft
