#include "dsl/graph/partition/access.h"

#include <algorithm>

#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/partition/extents.h"
#include "dsl/graph/partition/layouts.h"

namespace weft::fusion {
namespace {

using graph::OpKind;

/// For each axis of the input, the axis of the output whose coordinate it is read at, or `Access::varies`.
std::vector<int> matching_axes(const Node& node, std::size_t input, const Dims& from, const Dims& to) {
  const int rank = static_cast<int>(from.size()), added = static_cast<int>(to.size()) - rank;
  std::vector<int> axes(rank);
  for (int axis = 0; axis < rank; ++axis) axes[axis] = axis + added;
  const OpKind kind = graph::op_named(node.op).kind;
  if (kind == OpKind::pointwise || node.op == "causal_mask") return axes;
  if (kind == OpKind::reduction) {
    const std::vector<int> reduced = graph::axes_attr(node, "axes");
    for (int axis = 0, next = 0; axis < rank; ++axis) {
      const bool is_reduced = std::ranges::count(reduced, axis) > 0;
      axes[axis] = is_reduced ? Access::varies : next;
      if (!is_reduced || added == 0) ++next;
    }
  } else if (node.op == "reshape") {
    std::ranges::fill(axes, Access::varies);
    for (const Segment& segment : segments_of(from, to)) {
      if (segment.from.size() == 1 && segment.to.size() == 1) axes[segment.from[0]] = segment.to[0];
    }
  } else if (node.op == "transpose") {
    const std::vector<int> perm = graph::axes_attr(node, "perm");
    for (int axis = 0; axis < rank; ++axis) axes[perm[axis]] = axis;
  } else if (node.op == "rot_pairs") {
    axes.back() = Access::varies;
  } else {
    const auto along = static_cast<int>(graph::attr<std::int64_t>(node, "axis"));
    if (node.op == "gather") {
      for (int axis = 0; axis < (input == 0 ? along : rank); ++axis) axes[axis] = input == 0 ? axis : along + axis;
    }
    if (node.op != "gather" || input == 0) axes[along] = Access::varies;
  }
  return axes;
}

/// What tells apart the ways in which a node indexes an input. Empty if that is as its output is indexed.
std::vector<std::string> ways_of(const Node& node, std::size_t output, std::size_t input, const Dims& from,
                                 const Dims& to) {
  if (graph::op_named(node.op).kind == OpKind::pointwise || node.op == "causal_mask") return {};
  if (node.op == "reshape") {
    const auto is_kept = [](const Segment& segment) { return segment.from.size() == 1 && segment.to.size() == 1; };
    if (std::ranges::all_of(segments_of(from, to), is_kept)) return {};
  }
  const std::string way = node.outputs[output] + '\n' + std::to_string(input);
  if (node.op == "rot_pairs") return {way, way + '\n'};
  return {way};
}

}  // namespace

Access Access::own_point(const Dims& shape) {
  Access access{.axes = std::vector<int>(shape.size(), unit), .ways = {0}};
  for (const int axis : long_axes(shape)) access.axes[axis] = axis;
  return access;
}

std::optional<std::set<int>> Access::followed_axes() const {
  std::set<int> followed(axes.begin(), axes.end());
  followed.erase(unit);
  return followed.contains(varies) ? std::nullopt : std::optional(followed);
}

void Access::merge(const Access& other) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != other.axes[axis]) axes[axis] = varies;
  }
  ways.insert(other.ways.begin(), other.ways.end());
  repeats = std::max(repeats, other.repeats);
}

Access access_through(const Graph& graph, const Node& node, std::size_t output, std::size_t input,
                      const Access& access) {
  const Dims& from = graph.type_of(node.inputs[input]).shape;
  const Dims& to = graph.type_of(node.outputs[output]).shape;
  Access result{.axes = matching_axes(node, input, from, to)};
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    int& match = result.axes[axis];
    match = is_unit(from[axis]) ? Access::unit : match == Access::varies ? match : access.axes[match];
  }
  const std::vector<std::string> ways = ways_of(node, output, input, from, to);
  if (ways.empty()) result.ways = access.ways;
  for (const std::string& way : ways) {
    for (const std::uint64_t outer : access.ways) {
      result.ways.insert((outer * 0x9E3779B97F4A7C15 + std::hash<std::string>()(way)) | 1);
    }
  }
  // A reduction is computed once, however often it is read.
  const bool is_reduction = graph::op_named(node.op).kind == OpKind::reduction;
  result.repeats = is_reduction ? 1 : access.repeats * std::max(1.0, typical(to) / typical(from));
  return result;
}

}  // namespace weft::fusion
