// Passes that give an op its operands in the only form that its kernel takes.

#include <algorithm>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

PassResult copy_custom_inputs(const Graph& graph, const Target& /*target*/) {
  const auto may_be_strided = [&](const std::string& value) {
    const Node* source = producer_of(graph, value);
    while (is_op(source, builtin::reshape)) source = producer_of(graph, source->inputs[0]);
    return source != nullptr && kind_of(*source) == OpKind::view;
  };
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (kind_of(node) != OpKind::custom || std::ranges::none_of(node.inputs, may_be_strided)) return false;
    Node copied = node;
    for (std::string& input : copied.inputs) {
      if (!may_be_strided(input)) continue;
      input = out.builder().add("cast", {input}, {{"type", to_string(graph.type_of(input).type)}});
      out.count_change();
    }
    out.builder().add(copied);
    return true;
  });
}

PassResult legalize_concats(const Graph& graph, const Target& /*target*/) {
  constexpr std::ptrdiff_t widest = 16;
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (!is_op(node, builtin::concat)) return false;
    const DType type = graph.type_of(node.outputs[0]).type;
    const auto has_type = [&](const std::string& input) { return graph.type_of(input).type == type; };
    if (std::ssize(node.inputs) <= widest && std::ranges::all_of(node.inputs, has_type)) return false;
    Node root = node;
    for (std::string& input : root.inputs) input = out.cast(input, type);
    while (std::ssize(root.inputs) > widest) {
      std::vector<std::string> joined;
      for (auto next = root.inputs.begin(); next != root.inputs.end();) {
        const auto end = next + std::min(widest, root.inputs.end() - next);
        joined.push_back(out.builder().add("concat", {next, end}, node.attrs));
        next = end;
      }
      root.inputs = joined;
    }
    out.builder().add(root);
    out.count_change();
    return true;
  });
}

}  // namespace weft::graph
