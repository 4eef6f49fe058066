#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

PassResult dce(const Graph& graph, const PassOptions& /*options*/) {
  const Uses uses(graph);
  GraphParts parts = graph.parts();
  const std::size_t changes = std::erase_if(parts.nodes, [&](const Node& node) { return !uses.is_live(node); }) +
                              std::erase_if(parts.params, [&](const auto& param) { return uses.of(param.first) == 0; });
  if (changes == 0) return {graph, 0};
  return {Graph(std::move(parts)), static_cast<int>(changes)};
}

}  // namespace weft::graph
