#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <string>

/// State tensors: inputs that `write_rows` updates in place, at a position that is data.
namespace weft::graph {

/// Whether the node writes its first input in place.
bool is_update(const Node& node);

/// Whether a value is an input that the graph writes.
bool is_state(const Graph& graph, const std::string& value);

/// The input of a node that holds a position among the rows of a state, or else null.
const std::string* position_of(const Node& node);

/// The types of the rows that such a node puts at its position, and of the rows among which it puts them.
std::pair<TensorType, TensorType> placed_rows(const Graph::State& state, const Node& node);

/// Refuses a write that could be seen before it happens, or dropped: each must be the one reader of an input, and lead
/// to an output.
void check_updates(const Graph::State& state);

void check_position_type(const TensorType& position);

}  // namespace weft::graph
