#pragma once

#include <array>
#include <span>

#include "runtime/cuda/matrix_choice.h"

namespace weft::matrix {

using Maps = std::array<TensorMap, max_tensor_maps + max_operands>;

/// Encodes a launch's tensor maps, in the order that `TensorMaps` describes. `uses` are those of the views that have a
/// place among them.
Maps maps_for(const LaunchArguments& call, std::span<const ViewUse> uses);

}  // namespace weft::matrix
