#include "dsl/graph/ops/updates.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ops/attention.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::graph {

bool is_update(const Node& node) { return kind_of(node) == OpKind::scatter; }

bool is_state(const Graph& graph, const std::string& value) {
  const std::vector<const Node*>& users = users_of(graph, value);
  return users.size() == 1 && is_update(*users[0]) && users[0]->inputs[0] == value;
}

const std::string* position_of(const Node& node) {
  const std::optional<RowPosition>& position = op_of(node).inputs.position;
  return position && position->input < node.inputs.size() && !has_bias(node.attrs) ? &node.inputs[position->input]
                                                                                   : nullptr;
}

std::pair<TensorType, TensorType> placed_rows(const Graph::State& state, const Node& node) {
  const RowPosition& position = *op_of(node).inputs.position;
  return {state.types.at(node.inputs[position.rows]), state.types.at(node.inputs[position.among])};
}

void check_updates(const Graph::State& state) {
  const GraphParts& parts = state.parts;
  if (std::ranges::none_of(parts.nodes, is_update)) return;
  std::unordered_set<std::string_view> needed(parts.outputs.begin(), parts.outputs.end());
  for (const Node& node : std::views::reverse(parts.nodes)) {
    const bool is_live = std::ranges::any_of(node.outputs, [&](const auto& output) { return needed.contains(output); });
    if (is_live) needed.insert(node.inputs.begin(), node.inputs.end());
    if (!is_update(node)) continue;
    const std::string& written = node.inputs[0];
    const Graph::State::Edges& edges = state.edges_of(written);
    if (edges.producer != nullptr || parts.params.contains(written)) {
      fail("{}: it writes in place, so {} must be an input of the graph", describe_node(node), shown(written));
    }
    if (edges.users.size() > 1 || edges.is_output) {
      throw Error(Error::bad_argument,
                  fmt::format("{}: it overwrites {}, which is used elsewhere too", describe_node(node), shown(written)),
                  "use the node's result there");
    }
    if (!is_live) {
      throw Error(Error::bad_argument,
                  fmt::format("{}: no output depends on it, so it would never run", describe_node(node)),
                  "make a slice of its result an output");
    }
  }
}

void check_position_type(const TensorType& position) {
  if (is_integer(position.type) && product(position.shape) == 1) return;
  fail("the position must be one integer, but is {}", to_string(position));
}

}  // namespace weft::graph
