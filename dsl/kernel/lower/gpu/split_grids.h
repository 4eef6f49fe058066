#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Whether a loop is the second or third dimension of a grid, and may have more blocks than those hold.
bool may_overfill_grid(const ir::For* loop);

/// Launches each kernel as many times as its grid needs, on consecutive ranges of blocks.
ir::Stmt split_grids(const ir::Stmt& stmt);

}  // namespace weft
