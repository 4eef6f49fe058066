#pragma once

#include <weft/graph.h>

#include <string>
#include <vector>

namespace weft::graph {

/// The node that makes a value, or null for an input or a parameter. Each of these takes constant time.
const Node* producer_of(const Graph& graph, const std::string& value);

/// The nodes that read a value, once for each input that it is, in the graph's order.
const std::vector<const Node*>& users_of(const Graph& graph, const std::string& value);

bool is_output(const Graph& graph, const std::string& value);

/// The tensor of a parameter or of a `constant` node, or else null.
const Tensor* known_value(const Graph& graph, const std::string& value);

}  // namespace weft::graph
