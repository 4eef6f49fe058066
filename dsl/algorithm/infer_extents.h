#pragma once

#include "dsl/algorithm/func_graph.h"
#include "runtime/signature.h"

namespace weft {

/// Gives each output's dimension the extent that the graph's constraints, estimates or indexing tie it to, and leaves
/// it open where none does. Also suggests, for random inputs, extents that go together.
Signature infer_extents(Signature signature, const FuncGraph& graph);

}  // namespace weft
