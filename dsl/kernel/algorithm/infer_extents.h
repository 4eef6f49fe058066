#pragma once

#include "dsl/kernel/algorithm/func_graph.h"
#include "runtime/kernel/signature.h"

namespace weft {

struct ConstantBound {
  std::int64_t min = 0;
  std::int64_t extent = 0;
};

/// The constant regions that a generator gives its outputs with `bound`, by an output's place and its dimension.
using BoundExtents = std::map<std::pair<std::size_t, int>, ConstantBound>;

/// Reads them from a graph that still has its schedule.
BoundExtents bound_extents(const FuncGraph& scheduled);

/// Gives each output's dimension the extent that a constraint, indexing or a bound ties it to, and leaves it open
/// where none does: an estimate decides no output, and no first coordinate. Also suggests, for random inputs, extents
/// that go together.
Signature infer_extents(Signature signature, const FuncGraph& graph, const BoundExtents& bounds);

}  // namespace weft
