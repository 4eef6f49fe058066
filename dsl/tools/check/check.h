#pragma once

#include <weft/check.h>

#include "dsl/tools/measure/sizes.h"

namespace weft {

struct CheckInputs {
  Tensors scalars;  ///< For every size. Those left out take their defaults.
  /// Inputs to try after the awkward sizes, if there are any. If they give the size of an output that follows no input,
  /// the awkward sizes are that output's, and all are tried on these inputs.
  Tensors given;
};

/// Compiles both variants of a schedule and runs them against the reference at awkward sizes. Throws if the schedule is
/// refused. Kernels run in a worker, and on the CPU their buffers lie against guard pages.
CheckResult check_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const CheckOptions& options = {}, const CheckInputs& inputs = {});

}  // namespace weft
