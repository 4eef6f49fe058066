#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The condition on a pipeline's arguments under which none of the sums that ops::block_if_long marked is long. Where
/// a length depends on data, it goes by the most that the length can be.
Expr has_only_short_sums(const FuncGraph& graph);

/// Makes a Tuple of each marked Func that may be long: the sum of the present block, and the total of those before it.
/// A block starts at fixed positions in the RDom, so every schedule gives the same bits, and a short sum keeps its own.
/// If `if_long` is defined and the arguments decide whether a sum is long, this leaves the sums as they are, and makes
/// the pipeline return `if_long` for such arguments.
void block_long_sums(FuncGraph& graph, const Expr& if_long);

/// Finishes that after Halide's lowering. It cuts the innermost loop over a sum's terms at the starts of blocks, so
/// that the steps between them are those of the plain sum. The guarded variant leaves a much unrolled loop whole.
ir::Stmt peel_block_starts(const ir::Stmt& stmt, bool is_guarded);

}  // namespace weft
