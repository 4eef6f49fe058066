#pragma once

#include <set>
#include <string>
#include <utility>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Each is a Func and one of its Vars.
using StorageBounds = std::set<std::pair<std::string, std::string>>;

/// Halide moves a GPU thread's storage to global memory unless it can bound the product of its extents, which under a
/// guard it cannot. This bounds each extent apart, so that a guarded tile stays with its thread. Returns the bounds
/// that it set.
StorageBounds bound_thread_storage(const ScheduledGraph& scheduled);

}  // namespace weft
