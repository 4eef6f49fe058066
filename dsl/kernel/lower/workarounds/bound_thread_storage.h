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
/// stays with its thread, and returns the bounds that it has set. Storage that still has no bound is marked `Stack`,
/// so that Halide leaves it to `spill_thread_storage`.
StorageBounds bound_thread_storage(const ScheduledGraph& scheduled);

/// The Funcs of a loop nest whose storage in each thread has no such bound.
std::set<std::string> spilled_funcs(const ir::Stmt& nest, const FuncGraph& graph);

}  // namespace weft
