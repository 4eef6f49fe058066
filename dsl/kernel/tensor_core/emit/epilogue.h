#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// The pointwise Funcs of a fused product, as the `struct Epilogue` that kernels/epilogue.cuh takes. The buffers that
/// it reads through views are added to `inputs`.
std::string translate_epilogue(const FusedProduct& fusion, Scalars& scalars, std::vector<BufferAccess>& inputs);

}  // namespace weft::tensor_core
