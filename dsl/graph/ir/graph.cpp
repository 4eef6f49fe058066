#include <weft/graph.h>

#include <algorithm>

#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ops/constant/constant.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

Graph::State::TypeMap infer_types(GraphParts& parts) {
  Graph::State::TypeMap types(parts.inputs.size() + parts.params.size() + parts.nodes.size());
  for (const GraphInput& input : parts.inputs) types.emplace(input.name, TensorType{*input.type, *input.shape});
  for (const auto& [name, tensor] : parts.params) types.emplace(name, type_of(tensor));
  const bool has_f64 = std::ranges::any_of(types, [](const auto& entry) { return entry.second.type == DType::f64; });

  for (Node& node : parts.nodes) {
    if (has_f64 && has_default_float(node)) node.attrs["type"] = std::string("f64");
    Types inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) inputs.push_back(types.at(input));
    Types outputs = at_node(node, [&] { return infer_node(node, inputs); });
    for (std::size_t i = 0; i < outputs.size(); ++i) types.emplace(node.outputs[i], std::move(outputs[i]));
  }
  return types;
}

}  // namespace

void check_input(const GraphInput& input) {
  if (input.name.empty()) fail(Error::bad_graph, "an input has an empty name");
  if (input.shape) at_place("input " + shown(input.name), [&] { check_shape(*input.shape); });
}

void check_param(const std::string& name, const Tensor& value) {
  if (name.empty()) fail(Error::bad_graph, "a parameter has an empty name");
  at_place("parameter " + shown(name), [&] { check_tensor(value); });
}

void check_has_outputs(const Node& node) {
  if (!node.outputs.empty() && std::ranges::none_of(node.outputs, &std::string::empty)) return;
  fail(Error::bad_graph, "a node of the op {}{} has {}", shown(node.op),
       node.inputs.empty() ? "" : " that reads " + shown(node.inputs[0]),
       node.outputs.empty() ? "no outputs" : "an output with an empty name");
}

}  // namespace graph

Graph::Graph(GraphParts parts) {
  for (const GraphInput& input : parts.inputs) graph::check_input(input);
  for (auto& [name, tensor] : parts.params) {
    graph::check_param(name, tensor);
    tensor = tensor.to(Device::cpu);
  }
  for (Node& node : parts.nodes) {
    graph::check_has_outputs(node);
    graph::at_node(node, [&] { graph::check_node(node); });
  }
  graph::sort_nodes(parts);
  const bool typed =
      std::ranges::all_of(parts.inputs, [](const GraphInput& input) { return input.type && input.shape; });
  State::TypeMap types = typed ? graph::infer_types(parts) : State::TypeMap();
  state_ = std::make_shared<const State>(std::move(parts), std::move(types), typed);
}

const GraphParts& Graph::parts() const { return state_->parts; }

bool Graph::is_typed() const { return state_->is_typed; }

const TensorType& Graph::type_of(const std::string& value) const {
  if (const auto found = state_->types.find(value); found != state_->types.end()) return found->second;
  state_->edges_of(value);  // Throws for an unknown name.
  throw Error(Error::bad_graph, fmt::format("the type of {} is not known", graph::shown(value)),
              "give every input a type and a shape, or call typed_for");
}

}  // namespace weft
