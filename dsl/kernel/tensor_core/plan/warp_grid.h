#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// What the producer keeps and what each consumer then has, by the number of consumer warpgroups.
std::pair<int, int> moved_registers(int warpgroups);

/// Sets the plan's grid of warps and its registers, from its family, tile and teams.
void plan_warps(Plan& plan, const Settings& settings, const Work& work);

}  // namespace weft::tensor_core
