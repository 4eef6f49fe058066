#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/match/fused_product.h"
#include "dsl/kernel/tensor_core/match/gathering.h"
#include "dsl/kernel/tensor_core/match/runs.h"
#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// How the operands that have no view can be loaded, where that is faster than one element at a time.
struct Loading {
  std::vector<std::optional<Chunks>> chunks;  ///< For each operand that is gathered 16 bytes at a time.
  std::optional<Runs> runs, loose_runs;       ///< Of the operands that are decoded.
};

/// All that a fused product's kernels take from its Exprs, as CUDA source, and the arguments that this source reads.
struct Translation {
  std::string addresses;                ///< See addresses.h.
  std::array<std::string, 2> decoders;  ///< For `Load::runs` and for `Load::loose_runs`.
  std::string epilogue;              ///< Defines `struct Epilogue` for kernels/epilogue.cuh, and for attention `Score`.
  std::vector<BufferAccess> inputs;  ///< The epilogue's. Their views follow those of the outputs.
  std::vector<Expr> scalars;         ///< 64-bit words. They follow any `matrix::Heads`.
  int views = 0;
  int scalar_words = 0;  ///< The number of scalars, counting the heads.

  int argument_words() const;
};

/// Refuses an expression that has no meaning on a GPU.
Translation translate(const FusedProduct& fusion, const Loading& loading, const ProductTraits& traits);

}  // namespace weft::tensor_core
