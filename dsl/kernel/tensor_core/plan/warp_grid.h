#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// The registers available to a thread. Each quarter of a multiprocessor has 512 for each lane, allocated in eights.
int registers_with(int warps);

/// The registers of a producer thread and of a consumer thread after setmaxnreg, for this many consumer warpgroups.
std::pair<int, int> setmaxnreg_counts(int warpgroups, bool gathers = false);

/// Sets the plan's grid of warps and its registers, from its family, tile and consumer groups.
void plan_warps(MatrixPlan& plan, const Settings& settings, const ProductTraits& traits);

}  // namespace weft::tensor_core
