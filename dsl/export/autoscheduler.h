#pragma once

#include "dsl/algorithm/algorithm_state.h"
#include "dsl/export/export.h"

namespace weft {

/// Refuses an autoscheduler that does not exist or does not suit the target, and fills in the parallelism.
AutoscheduleOptions checked(AutoscheduleOptions options, const Target& target);

/// A copy of the algorithm's graph, scheduled. An autoscheduler may abort, so call this in a child process.
FuncGraph run_autoscheduler(const Algorithm::State& algorithm, const AutoscheduleOptions& options);

}  // namespace weft
