#pragma once

#include "dsl/apply/apply.h"

namespace weft {

/// Halide moves a GPU thread's storage to global memory unless it can bound the product of its extents, which under a
/// guard it cannot. This bounds each extent apart, so that a guarded tile stays with its thread.
void bound_thread_storage(const ScheduledGraph& scheduled);

}  // namespace weft
