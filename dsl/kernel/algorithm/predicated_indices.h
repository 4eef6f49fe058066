#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Bounds inference applies a `where` to one variable at a time, so from `x + r < n` it does not learn that `in(x + r)`
/// stays below n. This wraps each part of an index that the predicate bounds in a `promise_clamped`.
void promise_predicated_indices(ir::Definition definition);
/// The same for every update.
void promise_predicated_indices(const FuncGraph& graph);

}  // namespace weft
