#include "dsl/graph/ops/index_map.h"

#include "dsl/graph/ir/extents.h"

namespace weft::graph {

TypedNode typed_node(const Graph& graph, const Node& node) {
  TypedNode typed{op_of(node), node.attrs, {}, graph.type_of(node.outputs[0])};
  for (const std::string& input : node.inputs) typed.inputs.push_back(graph.type_of(input));
  return typed;
}

std::vector<IndexMap> index_maps(const TypedNode& node) {
  std::vector<IndexMap> maps;
  switch (node.op.kind()) {
    case OpKind::pointwise:
      for (std::size_t input = 0; input < node.inputs.size(); ++input) maps.push_back({input, Broadcast()});
      break;
    case OpKind::view: return node.op.as<View>()->reads(node);
    case OpKind::indexed: return node.op.as<Indexed>()->reads(node);
    case OpKind::reduction: return {node.op.as<Reduce>()->reads(node)};
    case OpKind::matmul: return node.op.as<Contract>()->reads(node);
    case OpKind::scan: return {node.op.as<Scan>()->reads(node)};
    case OpKind::staged: return node.op.as<Staged>()->reads(node);
    case OpKind::constant:
    case OpKind::scatter:
    case OpKind::composite:
    case OpKind::custom: break;
  }
  return maps;
}

Coordinates same_coordinates(std::size_t rank) {
  Coordinates coordinates;
  for (std::size_t axis = 0; axis < rank; ++axis) coordinates.emplace_back(coordinate::Same{static_cast<int>(axis)});
  return coordinates;
}

Coordinates same_except(std::size_t rank, int axis, const Coordinate& coordinate) {
  Coordinates coordinates = same_coordinates(rank);
  coordinates[axis] = coordinate;
  return coordinates;
}

std::optional<Strided> strided_view(const IndexMap& map, const Strided& input, std::size_t output_rank) {
  const auto* coordinates = std::get_if<Coordinates>(&map.rule);
  if (coordinates == nullptr) return std::nullopt;
  Strided view{input.offset, Dims(output_rank, 0)};
  for (std::size_t axis = 0; axis < coordinates->size(); ++axis) {
    const Dim& stride = input.strides[axis];
    if (const auto* same = std::get_if<coordinate::Same>(&(*coordinates)[axis])) {
      view.strides[same->axis] = view.strides[same->axis] + stride;
    } else if (const auto* slice = std::get_if<coordinate::Slice>(&(*coordinates)[axis]); slice && slice->step > 0) {
      view.offset = view.offset + slice->start * stride;
      view.strides[slice->axis] = view.strides[slice->axis] + stride * slice->step;
    } else {
      // Buffers have no negative strides, so a slice that runs backwards is computed, as any map that is not affine is.
      return std::nullopt;
    }
  }
  return view;
}

std::vector<Segment> segments_of(const Dims& from, const Dims& to) {
  const std::vector<int> sources = non_unit_axes(from), targets = non_unit_axes(to);
  // Products with a factor of 0 are equal without holding the same elements.
  if (product(from) == 0) return {{sources, targets}};
  std::vector<Segment> segments;
  Dim taken = 1, given = 1;
  for (std::size_t s = 0, t = 0; s < sources.size() || t < targets.size();) {
    if (taken == given) segments.emplace_back();
    if (t == targets.size() || (s < sources.size() && typical(taken) <= typical(given))) {
      taken = taken * from[sources[s]];
      segments.back().from.push_back(sources[s++]);
    } else {
      given = given * to[targets[t]];
      segments.back().to.push_back(targets[t++]);
    }
  }
  return segments;
}

}  // namespace weft::graph
