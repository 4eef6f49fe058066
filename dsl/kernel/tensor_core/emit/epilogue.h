#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/match/fusion.h"

namespace weft::tensor_core {

/// A fusion's pointwise Funcs as CUDA, with what that reads.
struct Epilogue {
  std::string source;          ///< Defines `struct Epilogue`, as kernels/epilogue.cuh wants it, and any `Score`.
  std::vector<Access> inputs;  ///< Their views follow those of the outputs.
  std::vector<Expr> scalars;   ///< 64-bit words, which follow the four that say where the axes start, and any Heads.
  int scalar_words = 0;        ///< With those.
};

/// Refuses an expression that has no meaning on a GPU.
Epilogue translate_epilogue(const Fusion& fusion);

}  // namespace weft::tensor_core
