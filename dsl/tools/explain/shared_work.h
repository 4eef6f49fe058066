#pragma once

#include <map>

#include "dsl/tools/explain/tally.h"

namespace weft {

/// What one point of a Provide costs in the lowered code.
struct PointCost {
  double operations = 0;
  double bytes = 0;  ///< Loaded and stored.
};

/// The cost of each Provide that runs. Equal expressions count once, and so do those that are equal among the copies
/// of the unrolled loops just around it, as they are in the compiled code.
std::map<const NestStep*, PointCost> point_costs(const Tally& tally);

}  // namespace weft
