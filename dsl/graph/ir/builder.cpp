#include "dsl/graph/ir/builder.h"

#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ops/registry.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/scalar.h"

namespace weft::graph {

Builder::Builder(const Graph& like) {
  if (!like.is_typed())
    throw Error(Error::bad_graph, "the graph is not typed", "give every input a type and a shape, or call typed_for");
  const Graph::State& state = like.state();
  taken_.reserve(state.types.size());
  types_.reserve(state.types.size());
  parts_.nodes.reserve(state.parts.nodes.size());
  for (const auto& [name, type] : state.types) taken_.insert(name);
  for (const GraphInput& input : state.parts.inputs) add_input(input.name, like.type_of(input.name));
  for (const auto& [name, tensor] : state.parts.params) add_param(name, tensor);
}

void Builder::add_input(const std::string& name, const TensorType& type) {
  GraphInput input{name, type.type, type.shape};
  check_input(input);
  if (!types_.emplace(name, type).second) fail(Error::bad_graph, "input {}: the name is taken", shown(name));
  parts_.inputs.push_back(std::move(input));
}

void Builder::add_param(const std::string& name, const Tensor& value) {
  check_param(name, value);
  if (!types_.emplace(name, weft::type_of(value)).second)
    fail(Error::bad_graph, "parameter {}: the name is taken", shown(name));
  parts_.params.emplace(name, value.to(Device::cpu));
}

void Builder::add(Node node) {
  check_has_outputs(node);
  at_node(node, [&] {
    resolve_builtin_op(node);
    check_node(node);
    Types inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) inputs.push_back(type_of(input));
    Types outputs = infer_node(node, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!types_.emplace(node.outputs[i], std::move(outputs[i])).second) {
        fail(Error::bad_graph, "the name {} is taken", shown(node.outputs[i]));
      }
    }
  });
  parts_.nodes.push_back(std::move(node));
}

std::string Builder::add(const std::string& op, std::vector<std::string> inputs, Attributes attrs) {
  std::string name = new_name(op);
  add(Node{op, std::move(inputs), {name}, std::move(attrs)});
  return name;
}

std::string Builder::add_scalar(double value, DType type) {
  return add("constant", {}, {{"value", make_scalar(type, value)}});
}

std::string Builder::new_name(const std::string& stem) {
  while (true) {
    std::string name = stem + "_" + std::to_string(next_name_++);
    if (!taken_.contains(name) && !types_.contains(name)) return name;
  }
}

const TensorType& Builder::type_of(const std::string& value) const {
  const auto found = types_.find(value);
  if (found == types_.end())
    throw Error(Error::bad_graph, fmt::format("nothing gives {}", shown(value)), suggest_value(value, parts_));
  return found->second;
}

Graph Builder::finish(std::vector<std::string> outputs) && {
  parts_.outputs = std::move(outputs);
  return Graph::State::make_graph(std::move(parts_), std::move(types_));
}

}  // namespace weft::graph
