#pragma once

#include <vector>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// A coordinate for each axis, the outermost first.
using Point = std::vector<Expr>;

/// x, y, ...
std::vector<Halide::Var> vars_for(std::size_t count);

/// Where a Func over a shape's long axes is.
Point own_point(const Dims& shape);

/// The point of its input that a view shows at one of its own.
Point viewed(const Body& body, const Body::Value& value, const Point& point, Arguments& arguments);

}  // namespace weft::fusion
