#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// As the whole value of an output: stores `value` this many elements past the point's own place. The offset may be
/// data on the GPU, which a buffer's address cannot be. The caller answers for the memory there.
/// If `condition` is defined, it is stored only where that holds, which must be the same for the whole Func too.
Expr displaced(const Expr& value, const Expr& offset, const Expr& condition);

/// Whether `displaced` made this call. Its first argument is the value, and the others are part of an index.
bool is_displaced(const ir::Call* call);

ir::Stmt lower_displaced_stores(const ir::Stmt& stmt);

}  // namespace weft
