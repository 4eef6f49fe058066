#include "dsl/graph/passes/operands.h"

#include <algorithm>
#include <functional>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/index_map.h"

namespace weft::graph {
namespace {

constexpr std::size_t max_nodes = 40;

bool is_code(DType type) { return !is_float(type) || size_of(type) == 1; }

/// Walks back from an operand, the last node first, over those that it `takes` and that nothing else reads.
OperandNodes nodes_before(const Graph& graph, const Node& matmul, std::size_t operand,
                          const std::function<bool(const Node&)>& takes) {
  OperandNodes found{.sources = {matmul.inputs[operand]}};
  if (matmul.inputs[0] == matmul.inputs[1]) return found;
  std::set<const Node*> readers = {&matmul}, waiting = {producer_of(graph, matmul.inputs[operand])};
  std::set<std::string> checked = {matmul.inputs[1 - operand]};
  const auto is_private = [&](const std::string& value) {
    return !is_output(graph, value) && !checked.contains(value) &&
           std::ranges::all_of(users_of(graph, value), [&](const Node* user) { return readers.contains(user); });
  };
  for (waiting.erase(nullptr); !waiting.empty() && found.nodes.size() < max_nodes; waiting.erase(nullptr)) {
    const Node* node = waiting.extract(std::prev(waiting.end())).value();
    if (!takes(*node) || !std::ranges::all_of(node->outputs, is_private)) continue;
    readers.insert(found.nodes.emplace_back(node));
    if (const std::optional<IndexUse> use = index_use_of(graph, *node)) checked.insert(use->indices);
    for (const std::string& output : node->outputs) found.sources.erase(output);
    for (const std::string& input : node->inputs)
      waiting.insert(producer_of(graph, *found.sources.insert(input).first));
  }
  return found;
}

}  // namespace

OperandNodes decoding_of(const Graph& graph, const Node& matmul, std::size_t operand) {
  OperandNodes none{.sources = {matmul.inputs[operand]}};
  const TensorType& type = graph.type_of(matmul.inputs[operand]);
  if (is_code(type.type)) return none;
  const OperandNodes found = nodes_before(graph, matmul, operand, [&](const Node& node) {
    const OpKind kind = kind_of(node);
    const auto is_wide = [&](const std::string& input) { return !is_code(graph.type_of(input).type); };
    const bool quantises = is_code(graph.type_of(node.outputs[0]).type) && std::ranges::any_of(node.inputs, is_wide);
    return (kind == OpKind::pointwise || kind == OpKind::view || kind == OpKind::indexed) && !quantises;
  });
  double codes = 0, others = 0;
  for (const std::string& source : found.sources)
    (is_code(graph.type_of(source).type) ? codes : others) += typical_bytes(graph.type_of(source));
  return codes > others && codes + others <= 0.8 * typical_bytes(type) && 16 * codes >= typical(type.shape) ? found
                                                                                                            : none;
}

OperandNodes gathering_of(const Graph& graph, const Node& matmul, std::size_t operand) {
  const Node* gather = producer_of(graph, viewed_value(graph, matmul.inputs[operand]));
  const bool takes_rows =
      is_op(gather, builtin::gather) && !gather->attrs.contains("batch_axes") &&
      axis_attr(gather->attrs) + 1 < std::ssize(graph.type_of(gather->inputs[0]).shape) &&
      is_multiple(graph.type_of(gather->inputs[0]).shape.back() * size_of(graph.type_of(gather->inputs[0]).type), 16);
  const OperandNodes found = nodes_before(graph, matmul, operand, [&](const Node& node) {
    const bool keeps_rows = is_op(node, builtin::transpose) ||
                            (is_op(node, builtin::reshape) && !graph.type_of(node.inputs[0]).shape.empty() &&
                             graph.type_of(node.inputs[0]).shape.back() == graph.type_of(node.outputs[0]).shape.back());
    return takes_rows && (&node == gather || (&node > gather && keeps_rows));
  });
  return std::ranges::count(found.nodes, gather) > 0 ? found : OperandNodes{.sources = {matmul.inputs[operand]}};
}

}  // namespace weft::graph
