#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Expands the inlined Funcs in a definition, each distinct call once, so that equal parts are shared. Refuses a
/// definition with too many distinct calls.
std::vector<Expr> with_inlined_funcs(const std::vector<Expr>& exprs, const ScheduledGraph& scheduled,
                                     const ir::Function& consumer);

/// Works around Halide's inliner, which copies a Func for every call and so takes exponential time on a chain of
/// stencils (halide/Halide#659). This inlines first wherever that would be slow, and refuses a result that is too large
/// even so.
void inline_deep(ScheduledGraph& scheduled);

}  // namespace weft
