#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Moves a thread's storage to global memory if its size is known only at run time. It gets a buffer with a part for
/// each block, in which the threads' elements are interleaved so that their accesses coalesce. Halide can do the same,
/// but makes the parts too small if another stage of the kernel has more threads.
ir::Stmt spill_thread_storage(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

}  // namespace weft
