#include "dsl/dispatch/indices.h"

#include <algorithm>

#include "dsl/graph/edges.h"
#include "dsl/graph/node.h"
#include "dsl/graph/op_table.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/updates.h"

namespace weft {
namespace {

bool is_view(const Node& node) { return graph::op_named(node.op).kind == graph::OpKind::view; }

bool is_fixed(const Dims& dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim.constant().has_value(); });
}

/// A view on the way to a gather's indices.
struct Link {
  Node node;
  graph::Types outputs;
  std::ptrdiff_t taken = 0;  ///< The output that leads on.
};

/// The views that select a gather's indices from `indices_of` it, in order. Those after the last slice or split drop no
/// element, and are left out.
std::vector<Link> selection_for(const Graph& graph, const Node& gather) {
  std::vector<Link> links;
  const std::string* source = &indices_of(graph, gather);
  for (const std::string* value = &gather.inputs[1]; value != source;) {
    const Node& node = *graph::producer_of(graph, *value);
    if (!links.empty() || node.op == "slice" || node.op == "split") {
      links.push_back({node, {}, std::ranges::find(node.outputs, *value) - node.outputs.begin()});
      for (const std::string& output : node.outputs) links.back().outputs.push_back(graph.type_of(output));
    }
    value = &node.inputs.front();
  }
  std::ranges::reverse(links);
  return links;
}

ProgramPlan::Indices use_by(const Graph& graph, const Node& gather) {
  ProgramPlan::Indices use = {.input = indices_of(graph, gather),
                              .node = graph::describe_node(gather),
                              .data = graph.type_of(gather.inputs[0]),
                              .axis = static_cast<int>(graph::attr<std::int64_t>(gather, "axis"))};
  std::vector<Link> links = selection_for(graph, gather);
  if (links.empty()) return use;
  use.select = [links = std::move(links)](const Tensor& input, const DimValues& dims) {
    Tensor value = input;
    for (const Link& link : links) value = graph::interpret_node(link.node, {value}, link.outputs, dims)[link.taken];
    return value;
  };
  return use;
}

}  // namespace

const std::string& indices_of(const Graph& graph, const Node& gather) {
  const std::string* value = &gather.inputs[1];
  for (const Node* node = graph::producer_of(graph, *value); node != nullptr && is_view(*node);
       node = graph::producer_of(graph, *value)) {
    value = &node->inputs.front();
  }
  return *value;
}

bool is_only_indices(const Graph& graph, const std::string& value) {
  for (std::vector<const std::string*> open = {&value}; !open.empty();) {
    const std::string& view = *open.back();
    open.pop_back();
    if (graph::is_output(graph, view)) return false;
    for (const Node* user : graph::users_of(graph, view)) {
      if (user->op == "gather" && user->inputs[0] != view) continue;
      if (!is_view(*user)) return false;
      for (const std::string& output : user->outputs) open.push_back(&output);
    }
  }
  return true;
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

std::vector<ProgramPlan::Position> position_inputs(const Graph& graph) {
  std::vector<ProgramPlan::Position> found;
  for (const Node& node : graph.parts().nodes) {
    const std::string* value = graph::position_of(node);
    if (value == nullptr || graph::producer_of(graph, *value) != nullptr ||
        graph::known_value(graph, *value) != nullptr)
      continue;
    const auto [rows, all] = graph::placed_rows(graph.state(), node);
    const ProgramPlan::Position use{*value, graph::describe_node(node), rows.shape.end()[-2], all.shape.end()[-2]};
    const auto is_same = [&](const ProgramPlan::Position& other) {
      return other.input == use.input && other.count == use.count && other.capacity == use.capacity;
    };
    if (std::ranges::none_of(found, is_same)) found.push_back(use);
  }
  return found;
}

void check_constant_indices(const Graph& graph) {
  for (const Node& node : graph.parts().nodes) {
    if (node.op != "gather") continue;
    const ProgramPlan::Indices use = use_by(graph, node);
    const Tensor* indices = graph::known_value(graph, use.input);
    if (indices != nullptr && is_fixed(use.data.shape) &&
        std::ranges::none_of(selection_for(graph, node), graph::has_symbols, &Link::node)) {
      check_index_range(indices->to(Device::cpu), use, evaluate(use.data.shape, {}), {});
    }
  }
}

}  // namespace weft
