#include "dsl/graph/ir/inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {
namespace {

std::string describe_values(const DimValues& dims) {
  std::vector<std::string> values;
  for (const auto& [symbol, value] : dims) values.push_back(fmt::format("{} = {}", symbol, value));
  return fmt::to_string(fmt::join(values, ", "));
}

void check_names(const GraphParts& parts, const Tensors& tensors) {
  const auto is_given = [&](const GraphInput& input) { return tensors.contains(input.name); };
  const auto missing = std::ranges::find_if_not(parts.inputs, is_given);
  if (missing == parts.inputs.end() && tensors.size() == parts.inputs.size()) return;

  std::vector<std::string> names;
  for (const GraphInput& input : parts.inputs) names.push_back(shown(input.name));
  for (const auto& [name, tensor] : tensors) {
    if (std::ranges::count(parts.inputs, name, &GraphInput::name) > 0) continue;
    throw Error(Error::bad_tensor, fmt::format("the graph has no input {}", shown(name)),
                suggest(name, names, "inputs"));
  }
  const auto reads_it = [&](const Node& node) { return std::ranges::count(node.inputs, missing->name) > 0; };
  const auto user = std::ranges::find_if(parts.nodes, reads_it);
  fail(Error::bad_tensor, "the input {} is missing{}", shown(missing->name),
       user == parts.nodes.end() ? "" : fmt::format(", and {} reads it", describe_node(*user)));
}

[[noreturn]] void refuse_tensor(const GraphInput& input, const Tensor& tensor, const DimValues& dims) {
  const bool is_symbolic = input.shape && !is_static(*input.shape);
  fail(Error::bad_tensor, "the input {} is {}, but the graph takes {}{}{}", shown(input.name), describe(tensor),
       input.type ? to_string(*input.type) : "", input.shape ? describe_dims(*input.shape) : "",
       is_symbolic && !dims.empty() ? ", with " + describe_values(dims) : "");
}

/// Checks the tensors against whatever the inputs declare.
DimValues match_inputs(const GraphParts& parts, const Tensors& tensors) {
  check_names(parts, tensors);
  DimValues dims;
  for (const GraphInput& input : parts.inputs) {
    const Tensor& tensor = tensors.at(input.name);
    if (!tensor.data() && tensor.size() > 0) fail(Error::bad_tensor, "the input {} has no elements", shown(input.name));
    if (input.type && *input.type != tensor.type()) refuse_tensor(input, tensor, {});
    if (!input.shape) continue;
    if (input.shape->size() != tensor.shape().size()) refuse_tensor(input, tensor, {});
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (const auto symbol = (*input.shape)[axis].symbol()) dims.try_emplace(*symbol, tensor.shape()[axis]);
    }
  }
  for (const GraphInput& input : parts.inputs) {
    if (!input.shape) continue;
    const Tensor& tensor = tensors.at(input.name);
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if ((*input.shape)[axis].evaluate(dims) != tensor.shape()[axis]) refuse_tensor(input, tensor, dims);
    }
  }
  return dims;
}

void check_conditions(const std::map<Dim, std::string>& conditions, const DimValues& dims) {
  for (const auto& [size, reason] : conditions) {
    if (size.evaluate(dims) >= 0) continue;
    fail(Error::bad_tensor, "{}{}", reason, size.constant() ? "" : " when " + describe_values(dims));
  }
}

}  // namespace

std::map<Dim, std::string> size_conditions(const Graph& graph) {
  std::map<Dim, std::string> conditions;
  for (const auto& [size, condition] : graph.state().conditions) {
    conditions[size] = fmt::format("{}: {}", describe_node(*condition.node), condition.reason);
  }
  return conditions;
}

DimValues check_inputs(const Graph& graph, const Tensors& inputs) {
  DimValues dims = match_inputs(graph.parts(), inputs);
  // Calls that fit, as nearly all do, need no messages.
  const auto is_broken = [&](const auto& condition) { return condition.first.evaluate(dims) < 0; };
  if (std::ranges::any_of(graph.state().conditions, is_broken)) check_conditions(size_conditions(graph), dims);
  return dims;
}

std::function<DimValues(const Tensors& inputs)> input_checker(const Graph& graph) {
  const auto bare = [](const Node& node) { return Node{node.op, node.inputs, node.outputs}; };
  GraphParts parts{.inputs = graph.parts().inputs};
  for (const GraphInput& input : parts.inputs) {
    const std::vector<const Node*>& users = graph.state().edges_of(input.name).users;
    if (!users.empty()) parts.nodes.push_back(bare(*users[0]));
  }
  return [parts = std::move(parts), conditions = size_conditions(graph)](const Tensors& inputs) {
    DimValues dims = match_inputs(parts, inputs);
    check_conditions(conditions, dims);
    return dims;
  };
}

}  // namespace graph

Graph Graph::typed_for(const Tensors& inputs) const {
  graph::check_inputs(*this, inputs);
  if (is_typed()) return *this;
  GraphParts filled = parts();
  for (GraphInput& input : filled.inputs) {
    TensorType given = weft::type_of(inputs.at(input.name));
    input.type = given.type;
    if (!input.shape) input.shape = std::move(given.shape);
  }
  Graph typed(std::move(filled));
  graph::check_inputs(typed, inputs);
  return typed;
}

}  // namespace weft
