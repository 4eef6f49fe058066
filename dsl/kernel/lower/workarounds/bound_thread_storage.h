#pragma once

#include <set>
#include <string>
#include <utility>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Each is a Func and one of its Vars.
using StorageBounds = std::set<std::pair<std::string, std::string>>;

/// Works around a limit of Halide's FuseGPUThreadLoops, which moves a thread's storage to global memory unless it can
/// bound the product of its extents. Under a guard it cannot. This bounds each extent by itself, so that a guarded tile
/// stays with its thread, and returns the bounds that it has set.
StorageBounds bound_thread_storage(const ScheduledGraph& scheduled);

}  // namespace weft
