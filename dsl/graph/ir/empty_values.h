#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "dsl/graph/ops/index_map.h"

namespace weft::graph {

/// Whether a shape has no elements, whatever the values of its symbols.
inline bool is_empty(const Dims& shape) { return std::ranges::count(shape, Dim(0)) > 0; }

/// The extents that must not be 0 for a node, each with the reason. As in NumPy, a reduction of no terms gives its
/// `initial` term, or an identity such as 0 or 1, but not the infinity that a maximum starts from. A pool needs a
/// window.
std::vector<std::pair<Dim, std::string>> extents_that_need_elements(const TypedNode& node);

}  // namespace weft::graph
