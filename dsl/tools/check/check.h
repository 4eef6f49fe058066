#pragma once

#include <weft/check.h>

#include "dsl/tools/measure/sizes.h"

namespace weft {

struct CheckInputs {
  Tensors scalars;  ///< For every size. Those left out take their defaults.
  /// Inputs to try after the awkward sizes, if there are any. An extent that those sizes do not decide follows these.
  Tensors given;
  std::vector<Tensors> cases;  ///< If there are any, these are tried in place of the awkward sizes.
};

/// Compiles both variants of a schedule and runs them against the reference at awkward sizes. Throws if the schedule is
/// refused. Kernels run in a worker, and on the CPU their buffers lie against guard pages.
CheckResult check_schedule(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const CheckOptions& options = {}, const CheckInputs& inputs = {});

}  // namespace weft
