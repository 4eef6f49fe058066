#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Marks an output's whole value to be stored `offset` elements past the point's own address, as for a row of a KV
/// cache. Unlike a buffer's address, the offset may be data in GPU memory. The caller must keep the store in bounds. If
/// `condition` is defined, the store happens only if it holds. Both must be the same at every point of the Func.
Expr with_store_offset(const Expr& value, const Expr& offset, const Expr& condition);

/// Whether `with_store_offset` made this call. Its first argument is the value, and the others are part of an index.
bool has_store_offset(const ir::Call* call);

/// Adds each marked store's offset to its index, and removes the mark.
ir::Stmt lower_store_offsets(const ir::Stmt& stmt);

}  // namespace weft
