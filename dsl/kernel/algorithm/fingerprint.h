#pragma once

#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Text that is equal for graphs with the same names and definitions, in any process. Schedules are left out.
std::string definitions_text(const FuncGraph& graph);

/// The same for the arguments, with their constraints, and the requirements.
std::string arguments_text(const FuncGraph& graph);

}  // namespace weft
