#pragma once

#include <string>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// Translates an attention's score and mask to the CUDA `struct Score` that kernels/softmax.cuh expects.
std::string translate_score(const FusedProduct& fusion, Scalars& scalars);

}  // namespace weft::tensor_core
