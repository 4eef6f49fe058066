#pragma once

#include <vector>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// A coordinate for each axis, the outermost first.
using Point = std::vector<Expr>;

/// The first `count` of the Vars x, y, z, ...
std::vector<Halide::Var> vars_for(std::size_t count);

/// The point at which a Func of this shape is defined: a Var on each non-unit axis, and 0 on the others.
Point own_point(const Dims& shape);

/// Where an index map reads its input.
struct Source {
  Point point;
  Expr is_inside;  ///< Whether the element lies in the input. Undefined unless a window may overhang.
};

/// Applies an index map to one `point` of the output. For each axis of the input, `chosen` supplies what the point does
/// not determine: the coordinate for `All` and `Prefix`, the place in a `Window`, and the index for `Indirect`.
Source source_of(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments,
                 const Point& chosen = {});

/// How many elements of a reduction's input go into one `point` of its output. Those in a window's padding do not
/// count.
Expr count_terms(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments);

}  // namespace weft::fusion
