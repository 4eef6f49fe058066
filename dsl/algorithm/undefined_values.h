#pragma once

#include <weft/algorithm.h>

namespace weft {

struct FuncGraph;

/// Whether some output starts from `undef`, and so depends on what its buffer held before the launch.
bool has_undefined_output(const Algorithm& algorithm);

/// Refuses a Func that is no output, starts from `undef`, and in its first update reads the point that it writes.
/// Nothing can have defined that memory.
void check_undefined_reads(const FuncGraph& graph);

}  // namespace weft
