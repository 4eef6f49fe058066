#pragma once

#include <weft/graph.h>

namespace weft::graph {

/// What is left of a Dim when the symbols that have values take them.
Dim substitute(const Dim& dim, const DimValues& dims);

/// The same for a typed graph, with whose parameters the result shares memory. An unknown symbol is an Error.
Graph specialize(const Graph& graph, const DimValues& dims);

}  // namespace weft::graph
