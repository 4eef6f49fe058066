#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// Returns the one plan that the settings describe. If they give no tile, it returns several that suit different
/// shapes, and each launch picks the cheapest. Refuses settings that cannot work.
std::vector<MatrixPlan> plan_kernels(const Settings& settings, const ProductTraits& traits);

/// The kernels for buffers that the fast ones cannot take. The last is the guarded kernel, which takes any.
std::vector<MatrixPlan> plan_fallbacks(const Settings& settings, const ProductTraits& traits);

}  // namespace weft::tensor_core
