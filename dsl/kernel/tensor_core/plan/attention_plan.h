#pragma once

#include "dsl/kernel/tensor_core/plan/plan.h"

namespace weft::tensor_core {

/// The fast kernels of an attention: one for each width of head that may come, and with no tile given, for prompts and
/// for decoding. Refuses a setting that cannot work, at its place and with the nearest legal value.
std::vector<Plan> plan_attention(const Settings& settings, const Work& work);

Plan plan_guarded_attention(const Work& work);

}  // namespace weft::tensor_core
