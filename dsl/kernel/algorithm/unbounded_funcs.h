#pragma once

#include <set>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The Funcs that are read wherever the data says, as a padded image is by a warp, and so cannot be computed at root.
std::set<std::string> unbounded_funcs(const FuncGraph& graph);

}  // namespace weft
