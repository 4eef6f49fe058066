#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Refuses an async ring buffer that Halide would compile to a race or a deadlock. Takes a simplified loop nest.
void check_ring_buffers(const ir::Stmt& nest, const ScheduledGraph& scheduled);

}  // namespace weft
