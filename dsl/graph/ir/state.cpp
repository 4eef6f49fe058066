#include "dsl/graph/ir/state.h"

#include <algorithm>
#include <set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/empty_values.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/graph/ops/updates.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

using graph::shown;

void check_symbols(const Dims& dims, const std::set<std::string>& known) {
  for (const Dim& dim : dims) {
    for (const std::string& symbol : dim.symbols()) {
      if (known.contains(symbol)) continue;
      throw Error(Error::bad_graph, fmt::format("no input gives the symbol {} a value", symbol),
                  fmt::format("some input needs an extent that is just {}", symbol));
    }
  }
}

std::set<std::string> input_symbols(const std::vector<GraphInput>& inputs) {
  std::set<std::string> symbols;
  for (const GraphInput& input : inputs) {
    for (const Dim& dim : input.shape.value_or(Dims{})) {
      if (const auto symbol = dim.symbol()) symbols.insert(*symbol);
    }
  }
  for (const GraphInput& input : inputs) {
    if (input.shape) graph::at_place("input " + shown(input.name), [&] { check_symbols(*input.shape, symbols); });
  }
  return symbols;
}

graph::Types input_types(const Graph::State& state, const Node& node) {
  graph::Types types;
  for (const std::string& input : node.inputs) types.push_back(state.types.at(input));
  return types;
}

/// Null unless there is a node, and it is a constant.
const Tensor* constant_of(const Node* node) {
  const auto* constant = node != nullptr ? graph::op_of(*node).as<graph::Constant>() : nullptr;
  return constant != nullptr ? &graph::attr<Tensor>(*node, std::string(constant->attribute)) : nullptr;
}

/// An integer of rank 0 may take the narrower type of the tensor beside it. A constant must then keep its value.
void check_constants_fit(const Graph::State& state, const Node& node) {
  const auto* pointwise = graph::op_of(node).as<graph::Pointwise>();
  for (std::size_t i = 0; pointwise != nullptr && i < node.inputs.size(); ++i) {
    const Tensor* value = constant_of(state.edges.at(node.inputs[i]).producer);
    if (value == nullptr || value->rank() > 0 || is_float(value->type())) continue;
    const DType type = graph::operand_types(pointwise->typing, input_types(state, node))[i];
    if (const graph::Whole number = graph::load_wholes(*value)[0]; !is_float(type) && !graph::holds(type, number)) {
      throw Error(Error::bad_graph,
                  fmt::format("it computes in {}, which cannot hold the constant {}", to_string(type), number),
                  "cast the other operand to a wider type");
    }
  }
}

/// Checks a typed node's symbols, and notes what their values must satisfy.
void add_conditions(Graph::State& state, const Node& node, const std::set<std::string>& symbols) {
  const auto require = [&](const Dim& size, const auto& reason) {
    if (graph::is_never_negative(size, 0) || state.conditions.contains(size)) return;
    state.conditions.emplace(size, Graph::State::Condition{&node, reason()});
  };
  for (const std::string& output : node.outputs) {
    const TensorType& type = state.types.at(output);
    check_symbols(type.shape, symbols);
    for (const Dim& extent : type.shape) {
      if (!extent.constant()) require(extent, [&] { return to_string(type) + " has a negative extent"; });
    }
  }
  if (graph::position_of(node) != nullptr) {
    const auto [rows, all] = graph::placed_rows(state, node);
    require(all.shape.end()[-2] - rows.shape.end()[-2],
            [&] { return fmt::format("{} has more rows than {}", to_string(rows), to_string(all)); });
  }
  const graph::OpKind kind = graph::kind_of(node);
  for (const auto& [name, attribute] : node.attrs) {
    const auto* dims = std::get_if<Dims>(&attribute);
    if (dims != nullptr && kind != graph::OpKind::custom) check_symbols(*dims, symbols);
  }
  // Pointwise ops and concats have no slices to check, and a wide concat's index maps would be slow to build.
  if (kind == graph::OpKind::pointwise || graph::op_of(node).inputs.max == graph::OpInputs::any_number) return;
  const graph::TypedNode typed{graph::op_of(node), node.attrs, input_types(state, node),
                               state.types.at(node.outputs[0])};
  for (const auto& [extent, reason] : graph::extents_that_need_elements(typed))
    require(extent - 1, [&why = reason] { return why; });
  for (const graph::IndexMap& map : graph::index_maps(typed)) {
    const TensorType& input = typed.inputs[map.input];
    for (const int axis : map.axes_with<graph::coordinate::Slice>()) {
      const auto& slice = map.at<graph::coordinate::Slice>(axis);
      const auto reason = [&] {
        return fmt::format("the slice {}:{} is outside axis {} of {}", to_string(slice.start), to_string(slice.stop),
                           axis, to_string(input));
      };
      const auto [first, end] =
          slice.step > 0 ? std::pair(slice.start, slice.stop) : std::pair(slice.stop + 1, slice.start + 1);
      require(first, reason);
      require(input.shape[axis] - end, reason);
    }
  }
}

}  // namespace

Graph::State::State(GraphParts checked_parts, TypeMap all_types, bool typed)
    : parts(std::move(checked_parts)), types(std::move(all_types)), is_typed(typed) {
  const std::set<std::string> symbols = input_symbols(parts.inputs);
  edges.reserve(parts.inputs.size() + parts.params.size() + parts.nodes.size());
  for (const GraphInput& input : parts.inputs) edges.try_emplace(input.name);
  for (const auto& [name, tensor] : parts.params) edges.try_emplace(name);
  for (const Node& node : parts.nodes) {
    for (const std::string& input : node.inputs) edges.at(input).users.push_back(&node);
    for (const std::string& output : node.outputs) edges[output].producer = &node;
    if (!is_typed) continue;
    graph::at_node(node, [&] {
      check_constants_fit(*this, node);
      add_conditions(*this, node, symbols);
    });
  }

  if (parts.outputs.empty()) fail(Error::bad_graph, "the graph has no outputs");
  for (const std::string& output : parts.outputs) {
    const auto found = edges.find(output);
    if (found == edges.end()) {
      throw Error(Error::bad_graph, fmt::format("nothing gives the output {}", shown(output)),
                  graph::suggest_value(output, parts));
    }
    if (std::exchange(found->second.is_output, true))
      fail(Error::bad_graph, "the output {} is listed twice", shown(output));
  }
  graph::check_updates(*this);
}

Graph Graph::State::make_graph(GraphParts checked_parts, TypeMap all_types) {
  return {nullptr, std::make_shared<const State>(std::move(checked_parts), std::move(all_types), true)};
}

const Graph::State::Edges& Graph::State::edges_of(const std::string& value) const {
  const auto found = edges.find(value);
  if (found == edges.end())
    throw Error(Error::bad_graph, fmt::format("the graph has no value {}", shown(value)),
                graph::suggest_value(value, parts));
  return found->second;
}

namespace graph {

std::string suggest_value(const std::string& name, const GraphParts& parts) {
  std::vector<std::string> names;
  for (const GraphInput& input : parts.inputs) names.push_back(shown(input.name));
  for (const auto& [param, tensor] : parts.params) names.push_back(shown(param));
  for (const Node& node : parts.nodes) std::ranges::transform(node.outputs, std::back_inserter(names), shown);
  return suggest(name, names, "values");
}

const Node* producer_of(const Graph& graph, const std::string& value) { return graph.state().edges_of(value).producer; }

const std::vector<const Node*>& users_of(const Graph& graph, const std::string& value) {
  return graph.state().edges_of(value).users;
}

bool is_output(const Graph& graph, const std::string& value) { return graph.state().edges_of(value).is_output; }

const Tensor* known_value(const Graph& graph, const std::string& value) {
  if (const Node* node = producer_of(graph, value)) return constant_of(node);
  const auto found = graph.parts().params.find(value);
  return found == graph.parts().params.end() ? nullptr : &found->second;
}

}  // namespace graph
}  // namespace weft
