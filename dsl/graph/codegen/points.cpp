#include "dsl/graph/codegen/points.h"

#include "dsl/graph/ir/extents.h"
#include "generators/ops/indexing.h"
#include "runtime/support/fail.h"

namespace weft::fusion {

using Halide::Var;

namespace {

namespace coordinate = graph::coordinate;

// Schedule files that users have stored are found by a hash of these Exprs, so each must keep its form as well as its
// value.

Point row_major_source(const Dims& from, const Dims& to, const Point& point, Arguments& arguments) {
  Point source(from.size(), 0);
  for (const graph::Segment& segment : graph::segments_of(from, to)) {
    Expr offset;
    Dim step = 1;
    for (const int axis : segment.to) {
      offset = offset.defined() ? offset + point[axis] * arguments.expr_of(step) : point[axis];
      step = step * to[axis];
    }
    if (!fits_index(step))
      fail(Error::bad_graph,
           "a reshape of {} to {} must regroup fewer than 2^31 elements, unless it only changes strides",
           graph::describe_dims(from), graph::describe_dims(to));
    for (const int axis : segment.from) {
      source[axis] = axis == segment.from.back() ? offset : offset % arguments.expr_of(from[axis]);
      offset /= arguments.expr_of(from[axis]);
    }
  }
  return source;
}

Source source_by_axes(const graph::Coordinates& coordinates, const Dims& from, const Point& point, const Point& chosen,
                      Arguments& arguments) {
  Source source;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const auto clamped = [&](const Expr& at) { return Halide::clamp(at, 0, arguments.expr_of(from[axis]) - 1); };
    const graph::Overloaded cases{
        [&](const coordinate::Same& same) { return point[same.axis]; },
        [&](const coordinate::Slice& slice) {
          return point[slice.axis] * arguments.expr_of(slice.step) + arguments.expr_of(slice.start);
        },
        [&](const coordinate::Shifted& shifted) {
          Expr start = 0;
          for (const Dim& extent : shifted.before) start += arguments.expr_of(extent);
          return clamped(point[shifted.axis] - start);
        },
        [&](const coordinate::InGroup& group) {
          const Expr first = point[group.axis] / group.size * group.size;
          return group.member == 0 ? first : first + group.member;
        },
        [&](coordinate::Indirect indirect) {
          return (indirect.clips ? ops::clipped_index : ops::wrapped_index)(chosen[axis],
                                                                            arguments.expr_of(from[axis]));
        },
        [&](coordinate::All) { return chosen[axis]; },
        [&](const coordinate::OfGroup& group) {
          return point[group.axis] / arguments.expr_of(group.outputs) * arguments.expr_of(group.size) + chosen[axis];
        },
        [&](coordinate::Prefix) { return chosen[axis]; },
        [&](const coordinate::Window& window) {
          Expr at = point[window.axis] * arguments.expr_of(window.stride) +
                    chosen[axis] * arguments.expr_of(window.dilation) - arguments.expr_of(window.padding);
          if (!window.may_overhang) return at;
          const Expr is_inside = at >= 0 && at < arguments.expr_of(from[axis]);
          source.is_inside = source.is_inside.defined() ? source.is_inside && is_inside : is_inside;
          return clamped(at);
        }};
    source.point.push_back(std::visit(cases, coordinates[axis]));
  }
  return source;
}

}  // namespace

std::vector<Var> vars_for(std::size_t count) {
  std::vector<Var> vars;
  for (std::size_t d = 0; d < count; ++d) vars.emplace_back(var_name(d));
  return vars;
}

Point own_point(const Dims& shape) {
  Point point(shape.size(), 0);
  std::size_t dimension = 0;
  for (const int axis : non_unit_axes(shape)) point[axis] = Var(var_name(dimension++));
  return point;
}

Source source_of(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments,
                 const Point& chosen) {
  const Dims& from = node.inputs[map.input].shape;
  const graph::Overloaded cases{
      [&](graph::Broadcast) { return Source{{point.end() - std::ssize(from), point.end()}}; },
      [&](graph::RowMajor) { return Source{row_major_source(from, node.output.shape, point, arguments)}; },
      [&](const graph::Coordinates& coordinates) {
        return source_by_axes(coordinates, from, point, chosen, arguments);
      }};
  return std::visit(cases, map.rule);
}

Expr count_terms(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments) {
  const Dims& from = node.inputs[map.input].shape;
  Dim whole = 1;
  for (const int axis : map.axes_with<coordinate::All>()) whole = whole * from[axis];
  Expr count = fits_index(whole) ? arguments.expr_of(whole) : Expr(*whole.constant());
  for (const int axis : map.axes_with<coordinate::Window>()) {
    const auto& window = map.at<coordinate::Window>(axis);
    const Expr size = arguments.expr_of(window.size), dilation = arguments.expr_of(window.dilation);
    const Expr start = point[window.axis] * arguments.expr_of(window.stride) - arguments.expr_of(window.padding);
    const auto places_below = [&](const Expr& end) { return Halide::clamp((end - start - 1) / dilation + 1, 0, size); };
    count *= window.may_overhang ? places_below(arguments.expr_of(from[axis])) - places_below(0) : size;
  }
  return count;
}

}  // namespace weft::fusion
