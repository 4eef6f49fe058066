#pragma once

#include "dsl/tensor_core/plan.h"

namespace weft::tensor_core {

/// Sets the plan's grid of warps and its registers, from its family, tile and teams.
void plan_warps(Plan& plan, const Settings& settings, const Work& work);

}  // namespace weft::tensor_core
