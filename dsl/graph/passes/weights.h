#pragma once

#include <weft/graph.h>

/// Rewrites of the right operands of matmuls.
namespace weft::fusion {

/// Lets each matmul read its right operand where that lies. A parameter that is a dense matrix transposed becomes a
/// transpose of that matrix, and a widening cast comes after any transpose and serves one matmul. Leaves unused nodes.
Graph expose_weights(const Graph& graph);

/// Makes one matmul of those that multiply one value by parameters and have no epilogue, as q, k and v do. Unless it
/// `may_copy`, as for a device that takes a copy in any case, their parameters must lie end to end in memory.
Graph join_projections(const Graph& graph, bool may_copy);

}  // namespace weft::fusion
