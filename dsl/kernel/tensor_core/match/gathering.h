#pragma once

// An operand that no strides describe is gathered: the kernel works out an address from its indices for each piece that
// it loads. These functions find out how large the pieces can be.

#include <optional>
#include <vector>

#include "dsl/kernel/tensor_core/match/buffer_access.h"

namespace weft::tensor_core {

/// The terms whose sum is an index.
std::vector<Expr> terms_of(const Expr& index);

/// The same read without the clamps that have no effect wherever it exists, as those of a border of zeros.
BufferAccess without_idle_clamps(const BufferAccess& access);

/// A read that can be gathered 16 bytes at a time.
struct Chunks {
  BufferAccess access;  ///< Without the clamps and tests of the variable that runs along a chunk.
  int axis;             ///< Each aligned group of points along it is one chunk.
  Expr condition;       ///< The launch constant that says whether all this holds, and the chunks are aligned.
};

/// Looks for chunks along the depth, and then along `side`, which is the operand's other axis.
std::optional<Chunks> find_chunks(const BufferAccess& access, const Region& region, int side);

}  // namespace weft::tensor_core
