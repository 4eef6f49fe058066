#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// One of Halide's strict_ intrinsics, which neither it nor LLVM rearranges.
Expr strict(ir::Call::IntrinsicOp op, const Expr& a, const Expr& b);

/// A rule for a Rewriter, which makes every float operation strict.
Expr keep_everything(const Expr& expr);

/// Halide's fast arithmetic assumes that there is no NaN or infinity. That changes a result only where a value is
/// compared, or is cancelled without a look at it, so this rule makes those operations strict.
Expr keep_special_values(const Expr& expr);

/// The same value, which Halide's simplifier can neither fold as a constant nor merge with a cast. It costs nothing.
Expr opaque(const Expr& value);

/// The value that `expr` is the `opaque` form of, or else null.
const Expr* as_opaque(const Expr& expr);

}  // namespace weft
