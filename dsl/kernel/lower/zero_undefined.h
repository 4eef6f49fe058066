#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Makes each Func that starts from `undef` and is no output start from zeros, since its updates may leave points
/// unwritten. On a GPU the zeros are stored by the blocks and threads of an update.
void zero_undefined(const FuncGraph& graph);

}  // namespace weft
