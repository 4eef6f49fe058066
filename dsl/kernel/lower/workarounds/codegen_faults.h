#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Rewrites what Halide's lowering can produce but its LLVM back end aborts on or gets wrong. Must be the last pass,
/// since the simplifier would undo it.
ir::Stmt avoid_codegen_faults(const ir::Stmt& stmt);

}  // namespace weft
