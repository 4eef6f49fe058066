#include "dsl/graph/ops/op.h"

#include <algorithm>

#include "runtime/support/fail.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {

bool NameList::contains(std::string_view name) const { return std::find(begin(), end(), name) != end(); }

void has_one_output(Node& node) {
  if (node.outputs.size() > 1) fail("it gives 1 output, but names {}", node.outputs.size());
}

const Op& op_of(const Node& node) {
  if (node.definition == nullptr) fail_internal("a node of the op {} is used before it is checked", node.op);
  return *static_cast<const Op*>(node.definition);
}

bool has_typing(const Node& node, Typing typing) {
  const auto* pointwise = op_of(node).as<Pointwise>();
  return pointwise != nullptr && pointwise->typing == typing;
}

bool is_widening(const Graph& graph, const Node* node) {
  return node != nullptr && has_typing(*node, Typing::cast) && graph.type_of(node->outputs[0]).type == DType::f32 &&
         is_narrow_float(graph.type_of(node->inputs[0]).type);
}

int axis_attr(const Attributes& attrs) { return static_cast<int>(attr<std::int64_t>(attrs, "axis")); }

std::vector<int> axes_attr(const Attributes& attrs, const std::string& name) {
  const Shape axes = evaluate(attr<Dims>(attrs, name), {});
  return {axes.begin(), axes.end()};
}

}  // namespace weft::graph
