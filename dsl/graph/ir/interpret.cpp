#include <weft/graph.h>

#include <algorithm>
#include <unordered_map>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/inputs.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/updates.h"
#include "runtime/tensor/overlap.h"

namespace weft {

Tensors interpret(const Graph& graph, const Tensors& inputs) {
  const Graph typed = graph.typed_for(inputs);
  const DimValues dims = graph::check_inputs(typed, inputs);
  std::vector<CallBuffer> buffers;
  for (const auto& [name, tensor] : inputs) buffers.push_back({name, &tensor, graph::is_state(typed, name)});
  if (std::ranges::any_of(buffers, &CallBuffer::is_written)) check_no_overlap(buffers);
  std::unordered_map<std::string_view, Tensor> values;
  for (const Tensors* given : {&inputs, &typed.parts().params}) {
    for (const auto& [name, tensor] : *given) values.emplace(name, tensor.to(Device::cpu).dense());
  }

  for (const Node& node : typed.parts().nodes) {
    std::vector<Tensor> operands;
    graph::Types types;
    for (const std::string& input : node.inputs) operands.push_back(values.at(input));
    for (const std::string& output : node.outputs) types.push_back(typed.type_of(output));
    auto results = graph::at_node(node, [&] { return graph::interpret_node(node, operands, types, dims); });
    if (graph::is_update(node)) inputs.at(node.inputs[0]).copy_from(results[0]);
    for (std::size_t i = 0; i < results.size(); ++i) values.emplace(node.outputs[i], std::move(results[i]));
    for (const std::string& input : node.inputs) {
      if (graph::users_of(typed, input).back() == &node && !graph::is_output(typed, input)) values.erase(input);
    }
  }

  Tensors outputs;
  for (const std::string& name : typed.parts().outputs) {
    Tensor& output = outputs[name] = values.at(name);
    if (graph::producer_of(typed, name)) continue;
    // The caller may write to an output, and that must not change a parameter or an input.
    output = Tensor(output.type(), output.shape());
    output.copy_from(values.at(name));
  }
  return outputs;
}

}  // namespace weft
