#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Halide tests an update's `where` before the guard of a split RVar, so a read in it would pass the end of the
/// reduction. This clamps those RVars in the predicate's reads.
void clamp_predicate_loads(const FuncGraph& graph);

}  // namespace weft
