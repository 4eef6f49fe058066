#pragma once

#include <weft/signature.h>

#include <optional>

#include "dsl/tools/check/check.h"
#include "dsl/tools/measure/agreement.h"

namespace weft {

/// An output tensor's mismatch, in the coordinates of its Func.
Difference output_difference(const Algorithm& algorithm, const Argument& output, const Mismatch& mismatch);

/// Compiles the schedule and the reference again with their stores traced, runs both on one thread, and gives the first
/// Func, producers first, that stores another value than the reference's. A GPU schedule's loops are run on the CPU.
/// Empty if none does, or if the run is too large to trace.
std::optional<Difference> first_difference(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                                           const Tensors& inputs, double epsilon);

}  // namespace weft
