#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

inline constexpr int max_stages = 16;

/// Sets the slots of each operand, and for mma.sync the statements, for a pipeline of this many stages.
void plan_stages(MatrixPlan& plan, int stages);

/// Does the same from explicit lists for (copy a, copy b, multiply). Refuses lists with a hazard, and gives the reason.
void plan_statements(MatrixPlan& plan, const Setting<std::vector<int>>& stage, const Setting<std::vector<int>>& order);

}  // namespace weft::tensor_core
