#pragma once

#include "dsl/algorithm/func_graph.h"

namespace weft {

/// Makes each Func that starts from `undef` and is no output start from zeros, since its updates may leave points
/// unwritten. The zeros are stored by a GPU kernel if the updates are.
void zero_undefined(const FuncGraph& graph);

}  // namespace weft
