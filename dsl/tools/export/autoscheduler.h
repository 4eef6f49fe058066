#pragma once

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/tools/export/export.h"

namespace weft {

/// Refuses an autoscheduler that does not exist or does not suit the target, and fills in the shapes and the
/// parallelism.
AutoscheduleOptions completed(AutoscheduleOptions options, const Algorithm& algorithm);

/// A copy of the algorithm's graph, scheduled under completed options. An autoscheduler may abort, so call this in a
/// worker.
FuncGraph run_autoscheduler(const Algorithm::State& algorithm, const AutoscheduleOptions& options);

}  // namespace weft
