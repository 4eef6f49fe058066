#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Zero-initialises each intermediate Func whose pure definition is `undef`, since its updates may leave points
/// unwritten. On a GPU the zeros are stored with the blocks and threads of one of the updates.
void zero_undefined(const FuncGraph& graph);

}  // namespace weft
