#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Whether a loop is the y or z dimension of a grid, and may exceed the limit on blocks in those dimensions.
bool may_overfill_grid(const ir::For* loop);

/// Launches each kernel as many times as its grid needs, on consecutive ranges of blocks.
ir::Stmt split_grids(const ir::Stmt& stmt);

}  // namespace weft
