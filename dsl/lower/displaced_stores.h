#pragma once

#include "dsl/algorithm/ir.h"

namespace weft {

/// As the whole value of an output: stores `value` this many elements past the point's own place. The offset may be
/// data on the GPU, which a buffer's address cannot be. The caller answers for the memory there.
Expr displaced(const Expr& value, const Expr& offset);

ir::Stmt lower_displaced_stores(const ir::Stmt& stmt);

}  // namespace weft
