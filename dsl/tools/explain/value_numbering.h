#pragma once

#include <map>

#include "dsl/tools/explain/execution_counts.h"

namespace weft {

/// What one point of a Provide costs in the lowered code.
struct PointCost {
  double operations = 0;
  double bytes = 0;  ///< Loaded and stored.
};

/// Returns the cost of each Provide that runs. As in the compiled code, common subexpressions count once, even across
/// the copies that the directly enclosing unrolled loops make.
std::map<const NestStatement*, PointCost> point_costs(const ExecutionCounts& executions);

}  // namespace weft
