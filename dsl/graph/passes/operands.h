// What a matmul's kernel can compute of its operands as it loads them. The lowering passes and the planner must agree
// on it, so both ask here.
#pragma once

#include <weft/graph.h>

#include <set>
#include <string>
#include <vector>

namespace weft::graph {

/// The maps and views that only lead to one operand.
struct OperandNodes {
  std::vector<const Node*> nodes;
  std::set<std::string> sources;  ///< The values that they read, or the operand itself if there are none.
};

/// The nodes that make an operand from fewer bytes, most of which are integers or floats of 8 bits, as those that
/// unpack quantised weights do. There are none for any other operand.
OperandNodes decoding_of(const Graph& graph, const Node& matmul, std::size_t operand);

/// The same for an operand that is whole rows or matrices, gathered from another tensor.
OperandNodes gathering_of(const Graph& graph, const Node& matmul, std::size_t operand);

}  // namespace weft::graph
