#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/tensor_core_facts.h>

#include <vector>

namespace weft {

/// Compiles every tensor-core kernel of a schedule, the guarded ones too, and says what each takes. Needs no GPU.
std::vector<tensor_core::Facts> compile_tensor_cores(const Algorithm& algorithm, const Schedule& schedule,
                                                     const Target& target);

}  // namespace weft
