#pragma once

// A centre is a mean that is subtracted from its own terms, as in a layer norm or a variance. The subtraction leaves
// only the mean's error where the terms are nearly equal, and a norm then magnifies that. So a centre is summed in f64,
// or as the terms' distances from an origin among them. Either way, the centre of equal terms is exactly their value.

#include <weft/graph.h>

#include <functional>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {

/// Whether a node is a centre, or one of the two means into which a long one was cut.
bool is_centre(const Graph& graph, const Node& node);

/// An origin for the terms in a box: the point nearest to 0 in the span of the first, the middle and the last term.
/// So an outlier does not become the origin, and neither does an infinity.
Expr origin_among(const std::vector<Expr>& extents, const std::function<Expr(const std::vector<Expr>&)>& term);

}  // namespace weft::fusion
