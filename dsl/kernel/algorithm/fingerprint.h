#pragma once

#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Prints the definitions without their schedules. Graphs with equal names and definitions print alike in any process.
std::string definitions_text(const FuncGraph& graph);

/// Prints the arguments, their constraints and the requirements in the same way.
std::string arguments_text(const FuncGraph& graph);

}  // namespace weft
