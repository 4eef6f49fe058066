#pragma once

#include <weft/graph.h>

namespace weft::fusion {

/// Whether computing an element of a map again costs more than storing it and reading it back. That is counted from the
/// op's scalar body.
bool is_costly(const Graph& graph, const Node& node);

}  // namespace weft::fusion
