#pragma once

#include <weft/signature.h>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

struct ConstantBound {
  std::int64_t min = 0;
  std::int64_t extent = 0;
  bool is_multiple = false;  ///< The bound rounds the output's own extent down to a multiple of `extent`.
};

/// The constant regions that a generator gives its outputs with `bound`, keyed by the output's index and dimension.
using BoundExtents = std::map<std::pair<std::size_t, int>, ConstantBound>;

/// Reads those regions from a graph that still has its schedule.
BoundExtents bound_extents(const FuncGraph& scheduled);

/// Infers each output's extents from the inputs', using constraints, indexing and bounds. An extent that none of those
/// fixes stays open, since an estimate never decides an output's extent or min. It also suggests compatible extents for
/// the inputs, which are used to make random ones.
Signature infer_extents(Signature signature, const FuncGraph& graph, const BoundExtents& bounds);

}  // namespace weft
