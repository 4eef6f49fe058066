#pragma once

// The other fusions that a tuner tries. Each is made for all the groups that run one kernel, as a model's layers do.

#include <set>
#include <string>
#include <vector>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/partition/plan_file.h"

namespace weft::fusion {

struct FusionMove {
  std::string description;
  std::set<std::size_t> groups;  ///< The places of those that it replaces.
  std::vector<PlanLine> lines;
};

/// Cuts a kernel before and after each product or reduction, and joins it to the one kernel that reads its results. The
/// partitioner may refuse any of these.
std::vector<FusionMove> moves_for(const Plan& plan, const std::string& kernel);

/// The text of the plan file after some moves, of which no two have a group in common.
std::string plan_after(const Plan& plan, const std::vector<FusionMove>& moves);

}  // namespace weft::fusion
