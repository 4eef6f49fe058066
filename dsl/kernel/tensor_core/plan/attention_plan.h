#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// Plans an attention's fast kernels: one for each possible padded head size, and kernels for decoding too if the
/// directive is bare. Refuses a setting that cannot work, at its place and with the nearest legal value.
std::vector<MatrixPlan> plan_attention(const Settings& settings, const ProductTraits& traits);

/// The guarded kernel. If the head size is unknown, also the kernels for the widest heads.
std::vector<MatrixPlan> plan_attention_fallbacks(const ProductTraits& traits);

}  // namespace weft::tensor_core
