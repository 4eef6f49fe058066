#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>

#include <vector>

#include "dsl/kernel/tensor_core/facts.h"

namespace weft {

/// Compiles every tensor-core kernel of a schedule, the guarded ones too, and says what each takes. Needs no GPU.
std::vector<tensor_core::Facts> compile_tensor_cores(const Algorithm& algorithm, const Schedule& schedule,
                                                     const Target& target);

}  // namespace weft
