#include "dsl/graph/ops/updates.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ops/ops.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::graph {

bool is_update(const Node& node) { return node.op == "write_rows" && op_named(node.op).kind != OpKind::custom; }

bool is_state(const Graph& graph, const std::string& value) {
  const std::vector<const Node*>& users = users_of(graph, value);
  return users.size() == 1 && is_update(*users[0]) && users[0]->inputs[0] == value;
}

const std::string* position_of(const Node& node) {
  return is_update(node) || (node.op == "flash_attn" && node.inputs.size() == 4) ? &node.inputs.back() : nullptr;
}

std::pair<TensorType, TensorType> placed_rows(const Graph::State& state, const Node& node) {
  const bool writes = is_update(node);
  return {state.types.at(node.inputs[writes ? 1 : 0]), state.types.at(node.inputs[writes ? 0 : 1])};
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

Types infer_write_rows(const Types& inputs, Attributes& /*attrs*/) {
  const TensorType &state = inputs[0], &rows = inputs[1];
  const std::size_t rank = state.shape.size();
  if (rank < 2 || rows.type != state.type || rows.shape.size() != rank || rows.shape.back() != state.shape.back() ||
      leading(rows.shape, 2) != leading(state.shape, 2)) {
    fail("it needs a state [..., capacity, D] and rows [..., count, D] of one type, but got {}",
         describe_types({state, rows}));
  }
  if ((state.shape[rank - 2] - rows.shape[rank - 2]).constant().value_or(0) < 0) {
    fail("{} has more rows than {}", to_string(rows), to_string(state));
  }
  check_position_type(inputs[2]);
  return {state};
}

void interpret_write_rows(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const int axis = inputs[0].rank() - 2;
  const std::int64_t position = checked_position(inputs[2], inputs[1], inputs[0]), count = inputs[1].shape()[axis];
  outputs[0].copy_from(inputs[0]);
  outputs[0].slice(axis, position, count).copy_from(inputs[1]);
}

}  // namespace weft::graph
