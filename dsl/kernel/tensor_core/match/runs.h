// A decoded operand is computed in runs of adjacent values of k. Within a run most indices and shifts are constants, so
// its loads join into vectors. kernels/decoding.cuh is the main loop that uses this.
#pragma once

#include <optional>
#include <vector>

#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

inline constexpr int run_length = 32;

/// In these Exprs the first variable of the depth counts runs.
struct Runs {
  /// Adjacent elements that one instruction loads.
  struct Piece {
    BufferAccess first;
    int bytes;
  };

  bool are_dense = false;  ///< Whether the innermost stride of each buffer is taken to be 1.
  std::vector<Piece> pieces;
  int words = 0;  ///< Each piece starts a new word of 32 bits.
  /// For each product, the values of a run. They read `fetched_word` in place of the pieces' elements.
  std::vector<std::vector<Expr>> values;
  Expr are_whole;    ///< The launch constant that says whether k consists of such runs.
  Expr are_aligned;  ///< The one that says whether the pieces can be loaded.
};

/// Without `joins_loads` each piece is one element, and so is always aligned. Returns nothing if the sum has several
/// variables whose extents are not constants.
std::optional<Runs> find_runs(const FusedProduct& fusion, bool joins_loads);

}  // namespace weft::tensor_core
