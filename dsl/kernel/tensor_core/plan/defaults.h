#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// The one plan that the settings describe. If they give no tile, a few that suit different shapes, of which each
/// launch takes the cheapest. Refuses settings that cannot work.
std::vector<Plan> plan_kernels(const Settings& settings, const Work& work);

/// The kernel for buffers that the others cannot take.
Plan plan_guarded_kernel(const Work& work);

}  // namespace weft::tensor_core
