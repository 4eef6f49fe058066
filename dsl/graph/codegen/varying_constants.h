#pragma once

#include <map>
#include <set>
#include <vector>

#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// For each part, the floats among its body's values that another part has too, but for their numbers. A kernel reads
/// those from memory, so that all such parts share its code.
std::map<const Part*, std::set<int>> varying_constants(const Graph& graph, const Layouts& layouts,
                                                       const std::vector<Part>& parts, const PlanOptions& options);

}  // namespace weft::fusion
