#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Guards against a fault of Halide's AsyncProducers, which compiles some async ring buffers to a race or a deadlock.
/// This refuses those schedules. It takes a simplified loop nest.
void check_ring_buffers(const ir::Stmt& nest, const ScheduledGraph& scheduled);

}  // namespace weft
