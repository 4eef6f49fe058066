#pragma once

#include <weft/graph.h>

#include <string>

namespace weft::graph {

/// Whether a value is read once, and is a product's result or up to `steps` pointwise ops on it that could be its
/// epilogue.
bool ends_product(const Graph& graph, const std::string& value, int steps = 8);

}  // namespace weft::graph
