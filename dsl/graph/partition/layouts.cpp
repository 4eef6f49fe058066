#include "dsl/graph/partition/layouts.h"

#include <optional>
#include <utility>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/index_map.h"

namespace weft::fusion {
namespace {

using graph::IndexMap;
using graph::OpKind;

/// The strides that show the same elements in another shape, if any do.
std::optional<Dims> reshape_strides(const Dims& from, const Dims& strides, const Dims& to) {
  Dims result(to.size(), 1);
  for (const graph::Segment& segment : graph::segments_of(from, to)) {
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

bool is_reshape(const IndexMap& map) { return std::holds_alternative<graph::RowMajor>(map.rule); }

std::optional<ValueLayout> view_of(const IndexMap& map, const Dims& from, const Dims& to, const ValueLayout& input) {
  if (is_reshape(map)) {
    const std::optional<Dims> strides = reshape_strides(from, input.strides, to);
    return strides ? std::optional(ValueLayout{input.base, input.offset, *strides}) : std::nullopt;
  }
  const std::optional<graph::Strided> view = graph::strided_view(map, {input.offset, input.strides}, to.size());
  return view ? std::optional(ValueLayout{input.base, view->offset, view->strides}) : std::nullopt;
}

/// The index map of a view that shows each element of its input once: a reshape, or a permutation of axes.
std::optional<IndexMap> reordering_of(const Graph& graph, const Node& node) {
  if (graph::kind_of(node) != OpKind::view || node.outputs.size() != 1) return std::nullopt;
  const graph::TypedNode typed = graph::typed_node(graph, node);
  const IndexMap map = graph::index_maps(typed)[0];
  const std::size_t rank = typed.output.shape.size();
  const bool permutes = typed.inputs[0].shape.size() == rank && map.axes_with<graph::coordinate::Same>().size() == rank;
  return is_reshape(map) || permutes ? std::optional(map) : std::nullopt;
}

/// If a computed value is read only by a chain of reshapes and transposes, gives it the strides that make the end of
/// the chain dense, which saves a copy. Its innermost axis must keep a stride of 1, or its kernel would scatter its
/// stores.
std::optional<Dims> strides_for_users(const Graph& graph, const std::string& base) {
  std::vector<std::pair<const Node*, IndexMap>> chain;
  std::string end = base;
  std::size_t useful = 0;
  while (!graph::is_output(graph, end) && graph::users_of(graph, end).size() == 1) {
    const Node* user = graph::users_of(graph, end)[0];
    const std::optional<IndexMap> map = reordering_of(graph, *user);
    if (!map) break;
    chain.emplace_back(user, *map);
    end = user->outputs[0];
    if (is_reshape(*map) || graph::is_output(graph, end)) useful = chain.size();
  }
  if (useful == 0) return std::nullopt;
  std::optional<Dims> strides = dense_strides(graph.type_of(chain[useful - 1].first->outputs[0]).shape);
  while (useful > 0 && strides) {
    const auto& [node, map] = chain[--useful];
    const Dims after = *strides;
    if (is_reshape(map)) {
      strides = reshape_strides(graph.type_of(node->outputs[0]).shape, after, graph.type_of(node->inputs[0]).shape);
      continue;
    }
    for (int axis = 0; axis < std::ssize(after); ++axis)
      (*strides)[axis] = after[map.at<graph::coordinate::Same>(axis).axis];
  }
  const std::vector<int> axes = non_unit_axes(graph.type_of(base).shape);
  return strides && !axes.empty() && is_unit((*strides)[axes[0]]) ? strides : std::nullopt;
}

}  // namespace

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (int axis = static_cast<int>(shape.size()) - 2; axis >= 0; --axis) {
    strides[axis] = strides[axis + 1] * shape[axis + 1];
  }
  return strides;
}

Layouts lay_out(const Graph& graph) {
  Layouts layouts;
  const auto dense = [&](const std::string& value) {
    return ValueLayout{value, 0, dense_strides(graph.type_of(value).shape)};
  };
  for (const GraphInput& input : graph.parts().inputs) layouts[input.name] = dense(input.name);
  for (const auto& [name, tensor] : graph.parts().params) layouts[name] = dense(name);
  for (const Node& node : graph.parts().nodes) {
    const OpKind kind = graph::kind_of(node);
    const std::vector<IndexMap> maps = kind == OpKind::view ? graph::index_maps(graph, node) : std::vector<IndexMap>();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& value = node.outputs[i];
      ValueLayout layout = dense(value);
      if (kind == OpKind::view) {
        const std::string& input = node.inputs[0];
        layout = view_of(maps[i], graph.type_of(input).shape, graph.type_of(value).shape, layouts.at(input))
                     .value_or(layout);
      } else if (kind != OpKind::constant && kind != OpKind::custom && kind != OpKind::scatter) {
        layout.strides = strides_for_users(graph, value).value_or(layout.strides);
      }
      layouts[value] = layout;
    }
  }
  return layouts;
}

}  // namespace weft::fusion
