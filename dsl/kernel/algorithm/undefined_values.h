#pragma once

#include <weft/algorithm.h>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Whether a Func's pure definition is `undef` at any point, and so leaves that point's memory as it was.
bool starts_undefined(const ir::Function& func);

/// Whether some output starts from `undef`, and so depends on what its buffer held before the launch.
bool has_undefined_output(const Algorithm& algorithm);

/// Refuses `undef` in a Func that may be inlined, because inlining would make it skip its consumer's stores instead.
void check_undefined_values(const FuncGraph& graph);

}  // namespace weft
