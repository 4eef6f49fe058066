#include <algorithm>
#include <unordered_map>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/epilogues.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {

PassResult sink_reshapes(const Graph& graph, const Target& /*target*/) {
  // For each value that is a product's rows in another shape, the value in the product's shape.
  std::unordered_map<std::string, std::string> flat;
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    const std::string& result = node.outputs[0];
    const Dims& shape = graph.type_of(result).shape;
    if (is_op(node, builtin::reshape)) {
      const std::string& input = node.inputs[0];
      const Dims& from = graph.type_of(input).shape;
      if (shape.empty() || from.empty() || shape.back() != from.back()) return false;
      if (!flat.contains(input)) {
        if (!have_same_extents(shape, from) && ends_product(graph, input)) flat[result] = input;
        return false;
      }
      const std::string rows = flat[result] = flat.at(input);
      if (shape != out.builder().type_of(rows).shape) return false;
      out.define_output(node, rows);
      return true;
    }
    const auto is_flat = [&](const std::string& input) {
      return flat.contains(input) && graph.type_of(input).shape == shape;
    };
    const auto is_row = [&](const std::string& input) {
      const Dims& own = graph.type_of(input).shape;
      return own.empty() || non_unit_axes(leading(own, 1)).empty();
    };
    const auto first = std::ranges::find_if(node.inputs, is_flat);
    if (kind_of(node) != OpKind::pointwise || first == node.inputs.end() ||
        !std::ranges::all_of(node.inputs, [&](const std::string& input) { return is_flat(input) || is_row(input); })) {
      return false;
    }
    const Dims rows = out.builder().type_of(flat.at(*first)).shape;
    std::vector<std::string> inputs;
    for (const std::string& input : node.inputs) {
      const Dims& own = graph.type_of(input).shape;
      inputs.push_back(is_flat(input)    ? out.reshape(flat.at(input), rows)
                       : own.size() <= 1 ? input
                                         : out.reshape(input, {own.back()}));
    }
    out.define_output(node, flat[result] = out.builder().add(node.op, inputs, node.attrs));
    return true;
  });
}

}  // namespace weft::graph
