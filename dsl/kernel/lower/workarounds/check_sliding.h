#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Guards against faults of Halide's SlidingWindow, which can leave part of a window uncomputed. This compares the loop
/// nest before and after that pass, and refuses a schedule whose windows have slid wrongly.
void check_sliding(const ir::Stmt& before, const ir::Stmt& after, const ScheduledGraph& scheduled);

}  // namespace weft
