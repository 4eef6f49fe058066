#include "dsl/dispatch/indices.h"

#include <algorithm>

#include "dsl/graph/edges.h"
#include "dsl/graph/node.h"
#include "dsl/graph/op_table.h"

namespace weft {
namespace {

ProgramPlan::Indices use_by(const Graph& graph, const Node& gather) {
  return {.input = indices_of(graph, gather),
          .node = graph::describe_node(gather),
          .data = graph.type_of(gather.inputs[0]),
          .axis = static_cast<int>(graph::attr<std::int64_t>(gather, "axis"))};
}

}  // namespace

const std::string& indices_of(const Graph& graph, const Node& gather) {
  const std::string* value = &gather.inputs[1];
  for (const Node* node = graph::producer_of(graph, *value);
       node != nullptr && (node->op == "reshape" || node->op == "transpose");
       node = graph::producer_of(graph, *value)) {
    value = &node->inputs.front();
  }
  return *value;
}

std::vector<ProgramPlan::Indices> index_inputs(const Graph& graph) {
  std::vector<ProgramPlan::Indices> found;
  for (const Node& node : graph.parts().nodes) {
    if (node.op != "gather") continue;
    const std::string& value = indices_of(graph, node);
    if (graph::producer_of(graph, value) != nullptr || graph::known_value(graph, value) != nullptr) continue;
    found.push_back(use_by(graph, node));
  }
  return found;
}

void check_constant_indices(const Graph& graph) {
  for (const Node& node : graph.parts().nodes) {
    if (node.op != "gather") continue;
    const ProgramPlan::Indices use = use_by(graph, node);
    const Tensor* indices = graph::known_value(graph, use.input);
    const auto is_fixed = [](const Dim& extent) { return extent.constant().has_value(); };
    if (indices != nullptr && std::ranges::all_of(use.data.shape, is_fixed)) {
      check_index_range(indices->to(Device::cpu), use, evaluate(use.data.shape, {}));
    }
  }
}

}  // namespace weft
