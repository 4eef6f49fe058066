#include "dsl/graph/partition/access.h"

#include <algorithm>
#include <numeric>

#include "dsl/graph/ir/extents.h"

namespace weft::fusion {
namespace {

using graph::IndexMap;
using graph::Overloaded;
using graph::Segment;
using graph::segments_of;
namespace coordinate = graph::coordinate;

bool is_kept(const Segment& segment) { return segment.from.size() == 1 && segment.to.size() == 1; }

/// For each axis of the input, the axis of the output whose coordinate it is read at, or `ValueAccess::varies`.
std::vector<int> matching_axes(const IndexMap& map, const Dims& from, const Dims& to) {
  std::vector<int> axes(from.size(), ValueAccess::varies);
  std::visit(Overloaded{[&](graph::Broadcast) {
                          std::iota(axes.begin(), axes.end(), static_cast<int>(to.size() - from.size()));
                        },
                        [&](graph::RowMajor) {
                          for (const Segment& segment : segments_of(from, to)) {
                            if (is_kept(segment)) axes[segment.from[0]] = segment.to[0];
                          }
                        },
                        [&](const graph::Coordinates&) {
                          for (const int axis : map.axes_with<coordinate::Same>())
                            axes[axis] = map.at<coordinate::Same>(axis).axis;
                        }},
             map.rule);
  return axes;
}

/// Whether a map indexes its input just as its output is indexed, but for extents of 1.
bool is_elementwise(const IndexMap& map, const Dims& from, const Dims& to) {
  if (std::holds_alternative<graph::RowMajor>(map.rule)) return std::ranges::all_of(segments_of(from, to), is_kept);
  return std::holds_alternative<graph::Broadcast>(map.rule);
}

}  // namespace

ValueAccess ValueAccess::own_point(const Dims& shape) {
  ValueAccess access{.axes = std::vector<int>(shape.size(), unit), .patterns = {0}};
  for (const int axis : non_unit_axes(shape)) access.axes[axis] = axis;
  return access;
}

std::optional<std::set<int>> ValueAccess::followed_axes() const {
  std::set<int> followed(axes.begin(), axes.end());
  followed.erase(unit);
  return followed.contains(varies) ? std::nullopt : std::optional(followed);
}

void ValueAccess::merge(const ValueAccess& other) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] != other.axes[axis]) axes[axis] = varies;
  }
  patterns.insert(other.patterns.begin(), other.patterns.end());
  repeats = std::max(repeats, other.repeats);
}

std::vector<ReducedAxis> reduced_axes(const IndexMap& map, const Dims& input) {
  std::vector<ReducedAxis> axes;
  for (const int axis : map.axes_with<coordinate::All>()) axes.push_back({axis, input[axis]});
  for (const int axis : map.axes_with<coordinate::Window>())
    axes.push_back({axis, map.at<coordinate::Window>(axis).size});
  std::erase_if(axes, [](const ReducedAxis& reduced) { return is_unit(reduced.extent); });
  return axes;
}

ValueAccess access_through(const Graph& graph, const Node& node, const std::vector<IndexMap>& maps, std::size_t which,
                           const ValueAccess& access) {
  const IndexMap& map = maps[which];
  const Dims& from = graph.type_of(node.inputs[map.input]).shape;
  const Dims& to = graph.type_of(node.outputs[map.output]).shape;
  ValueAccess result{.axes = matching_axes(map, from, to)};
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    int& match = result.axes[axis];
    match = is_unit(from[axis]) ? ValueAccess::unit : match == ValueAccess::varies ? match : access.axes[match];
  }
  if (is_elementwise(map, from, to)) {
    result.patterns = access.patterns;
  } else {
    const std::size_t own = std::hash<std::string>()(node.outputs[0] + '\n' + std::to_string(which));
    for (const std::uint64_t outer : access.patterns) result.patterns.insert((outer * 0x9E3779B97F4A7C15 + own) | 1);
  }
  // A reduction or a scan is computed once, however often it is read. Only windows that overlap read an element again.
  const graph::OpKind kind = graph::kind_of(node);
  double reads = typical(to);
  for (const ReducedAxis& reduced : reduced_axes(map, from)) reads *= std::max(1.0, typical(reduced.extent));
  if (kind == graph::OpKind::staged) return result;
  const bool is_computed_once = kind == graph::OpKind::reduction || kind == graph::OpKind::scan;
  // What is broadcast along a row is not repeated for one element that is picked from the row.
  const double least = map.input == 0 && node.attrs.contains("batch_axes") ? 0 : 1;
  result.repeats = (is_computed_once ? 1 : access.repeats) * std::max(least, reads / typical(from));
  return result;
}

}  // namespace weft::fusion
