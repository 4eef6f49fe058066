#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Partitions each innermost CPU loop of an update that has a `where` predicate. Iterations that the predicate rules
/// out in every lane and unrolled copy are dropped. Those that it allows in all of them lose their tests, so that
/// accumulators can stay in registers. Halide itself only drops iterations, and only for a scalar predicate.
ir::Stmt split_masked_loops(const ir::Stmt& stmt, const FuncGraph& graph);

}  // namespace weft
