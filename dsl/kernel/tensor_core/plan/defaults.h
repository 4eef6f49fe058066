#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// Returns the one plan that the settings describe. If they give no tile, it returns several that suit different
/// shapes, and each launch picks the cheapest. Refuses settings that cannot work.
std::vector<MatrixPlan> plan_kernels(const Settings& settings, const ProductTraits& traits);

/// The slower kernel that takes any alignment and strides, for buffers that the fast kernels cannot take.
MatrixPlan plan_guarded_kernel(const ProductTraits& traits);

}  // namespace weft::tensor_core
