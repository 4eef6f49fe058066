#include "dsl/graph/partition/primitives.h"

#include "dsl/graph/passes/passes.h"

namespace weft::fusion {

Primitives lower_to_primitives(const Graph& graph, const PlanOptions& options) {
  Primitives primitives{graph};
  std::unordered_set<std::string> originals;
  for (const std::string& name : graph::passes_in(graph::Phase::lowering, options.disabled_passes)) {
    // The partitioner needs two facts that can be read only before a pass has erased them.
    if (name == "expand_composites") {
      for (const Node& node : primitives.graph.parts().nodes) originals.insert(node.outputs[0]);
    } else if (name == "lower_matvecs") {
      primitives.stored_vectors = graph::vectors_worth_storing(primitives.graph, options.target);
    }
    primitives.graph = run_pass(name, primitives.graph, {}, options.target).graph;
  }
  // The nodes that replace an original end with one that has its name.
  int origin = 0;
  for (const Node& node : primitives.graph.parts().nodes) {
    primitives.origins.push_back(origin);
    if (originals.contains(node.outputs[0])) ++origin;
  }
  return primitives;
}

}  // namespace weft::fusion
