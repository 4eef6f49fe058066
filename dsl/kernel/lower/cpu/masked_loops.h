#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Splits each innermost loop of an update that has a `where` predicate, on the CPU. Steps that the predicate rules out
/// in every lane and unrolled copy are dropped, and those that it allows in all of them lose their tests, so that sums
/// can stay in registers. Halide itself only drops steps, and only where the predicate is not a vector.
ir::Stmt split_masked_loops(const ir::Stmt& stmt, const FuncGraph& graph);

}  // namespace weft
