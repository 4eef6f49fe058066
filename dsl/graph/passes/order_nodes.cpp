#include <unordered_set>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/passes/passes.h"

namespace weft::graph {
namespace {

/// The nodes that the outputs need, each after its inputs, depth first.
std::vector<const Node*> needed_nodes(const Graph& graph) {
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen = {nullptr};
  std::vector<std::pair<const Node*, std::size_t>> path;
  const auto enter = [&](const std::string& value) {
    const Node* node = producer_of(graph, value);
    if (seen.insert(node).second) path.emplace_back(node, 0);
  };
  for (const std::string& output : graph.parts().outputs) {
    for (enter(output); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->inputs.size()) {
        enter(node->inputs[next++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

PassResult order_nodes(const Graph& graph, const Target& /*target*/) {
  const std::vector<Node>& nodes = graph.parts().nodes;
  const std::vector<const Node*> order = needed_nodes(graph);
  auto changes = static_cast<int>(nodes.size());
  for (std::size_t i = 0; i < order.size(); ++i) changes -= order[i] == &nodes[i] ? 1 : 0;
  if (changes == 0) return {graph, 0};
  Builder builder(graph);
  for (const Node* node : order) builder.add(*node);
  return {std::move(builder).finish(graph.parts().outputs), changes};
}

}  // namespace weft::graph
