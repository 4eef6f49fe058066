#pragma once

#include <map>
#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Works around a limit of Halide's compute_with, which guards each Func by its own bounds and so hides the size of a
/// producer's tile. Outputs of one shape that share all their loops need no guards, so this joins them into one Func of
/// several values. It returns the former name of each buffer that it renames.
std::map<std::string, std::string> join_twin_outputs(ScheduledGraph& scheduled);

/// Gives a pipeline's arguments their former names again.
void restore_argument_names(ir::LoweredFunc& pipeline, const std::map<std::string, std::string>& former);

}  // namespace weft
