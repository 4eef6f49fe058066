#pragma once

#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// For what a kernel stores in the heap, Halide makes one buffer with a part for each block. If this allocates such a
/// buffer, returns the elements in a part and the number of blocks. Otherwise returns nothing.
std::vector<Expr> block_scratch_extents(const ir::Allocate* allocate);

/// Works around an overflow in Halide's FuseGPUThreadLoops, which finds a block's part with 32-bit arithmetic even
/// under `LargeBuffers`. This finds the part, and sizes the buffer, with 64 bits. It expects 64-bit indices.
ir::Stmt widen_block_scratch(const ir::Stmt& stmt);

}  // namespace weft
