#pragma once

#include "dsl/tools/tune/rules/placement.h"

namespace weft::tune {

/// The directives for a GPU. A host's tile is a block of threads, and its block is what one thread computes.
std::string write_gpu(const Outline& outline, const ScheduleContext& context, Chooser& chooser);

/// Tensor cores where they match; and all in registers, tiles in shared memory, and a kernel for each Func.
std::vector<Genes> gpu_seeds(const Outline& outline, const ScheduleContext& context);

}  // namespace weft::tune
