#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The condition on a pipeline's arguments under which no sum marked by ops::block_if_long is long. A length that
/// depends on data is taken at its upper bound.
Expr has_only_short_sums(const FuncGraph& graph);

/// Turns each marked Func that may be long into a Tuple of the current block's sum and the total of the earlier blocks.
/// Blocks start at fixed positions in the RDom, so every schedule gives the same bits, and a short sum's are unchanged.
/// If `if_long` is defined and the arguments decide whether a sum is long, this leaves the sums as they are, and makes
/// the pipeline return `if_long` for such arguments.
void block_long_sums(FuncGraph& graph, const Expr& if_long);

/// Completes `block_long_sums` after Halide's lowering. It peels the iterations that start a block out of the innermost
/// loop over a sum's terms, so that the rest run as a plain sum. The guarded variant leaves a much unrolled loop whole.
ir::Stmt peel_block_starts(const ir::Stmt& stmt, bool is_guarded);

}  // namespace weft
