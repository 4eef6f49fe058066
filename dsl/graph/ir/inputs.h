#pragma once

#include <weft/graph.h>

namespace weft::graph {

/// Checks tensors, on any device, against a typed graph's inputs, and returns the value of each symbol. A missing,
/// unknown, mistyped or misshapen input is an Error, and so are symbols' values that leave a node with a negative
/// extent or a slice out of range. The time does not grow with the number of nodes.
DimValues check_inputs(const Graph& graph, const Tensors& inputs);

/// The sizes that the symbols must not make negative, each with its node and what would be wrong.
std::map<Dim, std::string> size_conditions(const Graph& graph);

/// `check_inputs` of a graph, without keeping its parameters and constants alive.
std::function<DimValues(const Tensors& inputs)> input_checker(const Graph& graph);

}  // namespace weft::graph
