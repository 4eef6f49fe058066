#pragma once

#include <set>
#include <string>

#include "dsl/algorithm/func_graph.h"

namespace weft {

/// Whether a Func's own definitions do float arithmetic, which fast_math may round differently.
bool rounds_floats(const ir::Function& func);

/// The Funcs whose rounding can move a value across a step: a comparison, or a conversion to a whole number, as for a
/// table's index. The last conversion to an integer output does not count, since it moves a result by at most 1.
std::set<std::string> funcs_before_steps(const FuncGraph& graph);

}  // namespace weft
