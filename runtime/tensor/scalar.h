#pragma once

#include <weft/tensor.h>

#include <optional>

namespace weft {

/// A tensor of rank 0, rounded as `Tensor::set` rounds.
Tensor make_scalar(DType type, double value);

/// A scalar on the CPU in another type: rounded if that is a float, and otherwise exact or nothing.
std::optional<Tensor> convert_scalar(const Tensor& scalar, DType type);

}  // namespace weft
