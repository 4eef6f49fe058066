#include "dsl/graph/codegen/points.h"

#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/partition/extents.h"

namespace weft::fusion {

using Halide::Var;

std::vector<Var> vars_for(std::size_t count) {
  std::vector<Var> vars;
  for (std::size_t d = 0; d < count; ++d) vars.emplace_back(var_name(d));
  return vars;
}

Point own_point(const Dims& shape) {
  Point point(shape.size(), 0);
  std::size_t dimension = 0;
  for (const int axis : long_axes(shape)) point[axis] = Var(var_name(dimension++));
  return point;
}

Point viewed(const Body& body, const Body::Value& value, const Point& point, Arguments& arguments) {
  const Node& node = *value.node;
  const Dims& from = body.values[value.inputs[0]].type.shape;
  Point source(from.size(), 0);
  if (node.op == "reshape") {
    for (const Segment& segment : segments_of(from, value.type.shape)) {
      Expr offset;
      Dim step = 1;
      for (const int axis : segment.to) {
        offset = offset.defined() ? offset + point[axis] * arguments.expr_of(step) : point[axis];
        step = step * value.type.shape[axis];
      }
      for (const int axis : segment.from) {
        source[axis] = axis == segment.from.back() ? offset : offset % arguments.expr_of(from[axis]);
        offset /= arguments.expr_of(from[axis]);
      }
    }
  } else if (node.op == "transpose") {
    const std::vector<int> perm = graph::axes_attr(node, "perm");
    for (std::size_t axis = 0; axis < perm.size(); ++axis) source[perm[axis]] = point[axis];
  } else {
    const Window window = window_of(node, value.output);
    source = point;
    source[window.axis] = point[window.axis] * arguments.expr_of(window.step) + arguments.expr_of(window.start);
  }
  return source;
}

}  // namespace weft::fusion
