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

/// Where an index map reads its input.
struct Source {
  Point point;
  Expr is_inside;  ///< Whether the element lies in the input. Undefined unless a window may overhang.
};

/// For one `point` of the output. `chosen` has what the point leaves open, for each axis of the input: the coordinate
/// itself for `All` and `Prefix`, the place in a `Window`, and the index for `Indirect`.
Source source_of(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments,
                 const Point& chosen = {});

/// How many elements of a reduction's input go into one `point` of its output. Those in a window's padding do not
/// count.
Expr count_terms(const graph::TypedNode& node, const graph::IndexMap& map, const Point& point, Arguments& arguments);

}  // namespace weft::fusion
