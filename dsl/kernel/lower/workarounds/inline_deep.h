#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// A definition with its inlined Funcs written out, each distinct call once, so that equal parts are shared.
/// Refuses one whose distinct calls pass the limit.
std::vector<Expr> with_inlined_funcs(const std::vector<Expr>& exprs, const ScheduledGraph& scheduled,
                                     const ir::Function& consumer);

/// Halide copies an inlined Func for every call, which takes exponential time in a chain of stencils. Does the
/// inlining first wherever that would be slow, and refuses a result that is too large even so.
void inline_deep(ScheduledGraph& scheduled);

}  // namespace weft
