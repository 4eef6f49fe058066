#pragma once

#include "dsl/algorithm/func_graph.h"

namespace weft {

/// Whether some output starts from `undef`, and so depends on what its buffer held before the launch.
bool has_undefined_output(const FuncGraph& graph);

/// Refuses a Func that is no output, starts from `undef`, and in its first update reads the point that it writes.
/// Nothing can have defined that memory.
void check_undefined_reads(const FuncGraph& graph);

}  // namespace weft
