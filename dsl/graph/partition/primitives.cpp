#include "dsl/graph/partition/primitives.h"

#include "dsl/graph/passes/passes.h"

namespace weft::fusion {

Primitives lower_to_primitives(const Graph& graph, const PlanOptions& options) {
  Primitives primitives{graph};
  graph::LoweringNotes notes;
  for (const std::string& name : graph::passes_in(graph::Phase::lowering, options.disabled_passes)) {
    if (const auto note = graph::pass_named(name).note_before) note(primitives.graph, options.target, notes);
    primitives.graph = run_pass(name, primitives.graph, {}, options.target).graph;
  }
  primitives.stored_vectors = std::move(notes.stored_vectors);
  // The nodes that replace an original end with one that has its name.
  int origin = 0;
  for (const Node& node : primitives.graph.parts().nodes) {
    primitives.origins.push_back(origin);
    if (notes.originals.contains(node.outputs[0])) ++origin;
  }
  return primitives;
}

}  // namespace weft::fusion
