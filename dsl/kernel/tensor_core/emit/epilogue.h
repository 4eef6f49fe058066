#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// The pointwise Funcs of a fused product as CUDA source, and the arguments that this source reads.
struct Epilogue {
  std::string source;                ///< Defines `struct Epilogue` for kernels/epilogue.cuh, and for attention `Score`.
  std::vector<BufferAccess> inputs;  ///< Their views follow those of the outputs.
  std::vector<Expr> scalars;         ///< 64-bit words. They follow the four axis origins and any `matrix::Heads`.
  int scalar_words = 0;              ///< The number of scalars, counting the origins and the heads.
};

/// Refuses an expression that has no meaning on a GPU.
Epilogue translate_epilogue(const FusedProduct& fusion);

}  // namespace weft::tensor_core
