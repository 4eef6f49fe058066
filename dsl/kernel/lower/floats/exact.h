#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Calls one of Halide's strict_ intrinsics, which neither Halide nor LLVM rearranges.
Expr strict(ir::Call::IntrinsicOp op, const Expr& a, const Expr& b);

/// A rule for a Rewriter, which makes every float operation strict.
Expr keep_everything(const Expr& expr);

/// Halide's fast arithmetic assumes that there is no NaN or infinity. That changes a result only where a value is
/// compared, or is folded away as in x - x, x / x and x * 0. This Rewriter rule makes those operations strict.
Expr keep_special_values(const Expr& expr);

/// Wraps a value so that Halide's simplifier can neither constant-fold it nor merge it with a cast. It costs nothing.
Expr opaque(const Expr& value);

/// The value that `expr` is the `opaque` form of, or else null.
const Expr* as_opaque(const Expr& expr);

}  // namespace weft
