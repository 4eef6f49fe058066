#pragma once

// A centering mean is one that is subtracted from its own terms, as in a layer norm or a variance. Where the terms are
// nearly equal, the subtraction leaves only the mean's rounding error, and a norm then magnifies that. So such a mean
// is summed in f64, or else its terms are first shifted by a value that lies among them. Either way, the mean of equal
// terms is exactly their value.

#include <weft/graph.h>

#include <functional>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {

/// Whether a node is a centering mean, or one of the two means into which `split_reductions` cut one.
bool is_centering(const Graph& graph, const Node& node);

/// The shift for the terms in a box: the number nearest to 0 in the range of the first, the middle and the last term.
/// That keeps an outlier or an infinity from becoming the shift.
Expr shift_among(const std::vector<Expr>& extents, const std::function<Expr(const std::vector<Expr>&)>& term);

}  // namespace weft::fusion
