#include "dsl/graph/partition/layouts.h"

#include <optional>
#include <utility>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/partition/extents.h"

namespace weft::fusion {
namespace {

using graph::attr;
using graph::OpKind;

/// The strides that show the same elements in another shape, if any do.
std::optional<Dims> reshape_strides(const Dims& from, const Dims& strides, const Dims& to) {
  Dims result(to.size(), 1);
  for (const Segment& segment : segments_of(from, to)) {
    const Dim& first = strides[segment.from.at(0)];
    Dim next = first;
    for (const int axis : segment.from) {
      if (strides[axis] != next) return std::nullopt;
      next = next * from[axis];
    }
    next = first;
    for (const int axis : segment.to) {
      result[axis] = next;
      next = next * to[axis];
    }
  }
  return result;
}

std::optional<Layout> view_of(const Graph& graph, const Node& node, std::size_t output, Layout layout) {
  if (node.op == "reshape") {
    const std::optional<Dims> strides =
        reshape_strides(graph.type_of(node.inputs[0]).shape, layout.strides, graph.type_of(node.outputs[0]).shape);
    if (!strides) return std::nullopt;
    layout.strides = *strides;
  } else if (node.op == "transpose") {
    const Dims before = std::exchange(layout.strides, {});
    for (const int axis : graph::axes_attr(node, "perm")) layout.strides.push_back(before[axis]);
  } else {
    const Window window = window_of(node, output);
    layout.offset = layout.offset + window.start * layout.strides[window.axis];
    layout.strides[window.axis] = layout.strides[window.axis] * window.step;
  }
  return layout;
}

bool is_reordering(const Node& node) { return node.op == "reshape" || node.op == "transpose"; }

/// The strides with which a computed value makes the end of its one chain of reshapes and transposes dense. Its
/// innermost axis must stay so, or its kernel would scatter.
std::optional<Dims> strides_for_users(const Graph& graph, const std::string& base) {
  std::vector<const Node*> chain;
  std::string end = base;
  std::size_t useful = 0;
  while (!graph::is_output(graph, end) && graph::users_of(graph, end).size() == 1) {
    const Node* user = graph::users_of(graph, end)[0];
    if (!is_reordering(*user)) break;
    chain.push_back(user);
    end = user->outputs[0];
    if (user->op == "reshape" || graph::is_output(graph, end)) useful = chain.size();
  }
  if (useful == 0) return std::nullopt;
  std::optional<Dims> strides = dense_strides(graph.type_of(chain[useful - 1]->outputs[0]).shape);
  while (useful > 0 && strides) {
    const Node& node = *chain[--useful];
    const Dims after = *strides;
    if (node.op == "reshape") {
      strides = reshape_strides(graph.type_of(node.outputs[0]).shape, after, graph.type_of(node.inputs[0]).shape);
      continue;
    }
    const std::vector<int> perm = graph::axes_attr(node, "perm");
    for (std::size_t axis = 0; axis < perm.size(); ++axis) (*strides)[perm[axis]] = after[axis];
  }
  const std::vector<int> axes = long_axes(graph.type_of(base).shape);
  return strides && !axes.empty() && is_unit((*strides)[axes[0]]) ? strides : std::nullopt;
}

}  // namespace

Layouts lay_out(const Graph& graph) {
  Layouts layouts;
  const auto dense = [&](const std::string& value) {
    return Layout{value, 0, dense_strides(graph.type_of(value).shape)};
  };
  for (const GraphInput& input : graph.parts().inputs) layouts[input.name] = dense(input.name);
  for (const auto& [name, tensor] : graph.parts().params) layouts[name] = dense(name);
  for (const Node& node : graph.parts().nodes) {
    const OpKind kind = graph::op_named(node.op).kind;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& value = node.outputs[i];
      Layout layout = dense(value);
      if (kind == OpKind::view) {
        layout = view_of(graph, node, i, layouts.at(node.inputs[0])).value_or(layout);
      } else if (kind != OpKind::constant && kind != OpKind::custom && !graph::is_update(node)) {
        layout.strides = strides_for_users(graph, value).value_or(layout.strides);
      }
      layouts[value] = layout;
    }
  }
  return layouts;
}

Window window_of(const Node& node, std::size_t output) {
  const int axis = static_cast<int>(attr<std::int64_t>(node, "axis"));
  if (node.op == "slice") return {axis, attr<Dims>(node, "start")[0], attr<std::int64_t>(node, "step")};
  Dim start;
  for (std::size_t i = 0; i < output; ++i) start = start + attr<Dims>(node, "sizes")[i];
  return {axis, start, 1};
}

}  // namespace weft::fusion
