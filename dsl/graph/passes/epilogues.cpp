#include "dsl/graph/passes/epilogues.h"

#include <algorithm>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/builtins.h"

namespace weft::graph {

bool ends_product(const Graph& graph, const std::string& value, int steps) {
  const Node* node = producer_of(graph, value);
  if (node == nullptr || is_output(graph, value) || users_of(graph, value).size() != 1) return false;
  if (kind_of(*node) == OpKind::matmul) return true;
  const bool keeps_shape = is_op(node, builtin::reshape) &&
                           have_same_extents(graph.type_of(value).shape, graph.type_of(node->inputs[0]).shape);
  return steps > 0 && (keeps_shape || kind_of(*node) == OpKind::pointwise) &&
         std::ranges::any_of(node->inputs,
                             [&](const std::string& input) { return ends_product(graph, input, steps - 1); });
}

}  // namespace weft::graph
