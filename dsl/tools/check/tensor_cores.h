#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/tensor_core_facts.h>

#include <vector>

namespace weft {

/// Compiles all of a schedule's tensor-core kernels, guarded ones included, and reports their resources. Needs no GPU.
std::vector<tensor_core::Facts> compile_tensor_cores(const Algorithm& algorithm, const Schedule& schedule,
                                                     const Target& target);

}  // namespace weft
