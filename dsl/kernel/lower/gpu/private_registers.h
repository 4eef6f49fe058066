#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Storing a Func in registers at the level of a GPU block lets accumulators live across the block's barriers. But
/// Halide gives each thread a copy of the whole Func, in local memory, which is wrong if a thread reads what another
/// wrote. This gives each thread only its own elements, and refuses a schedule in which two threads touch the same one.
ir::Stmt privatise_registers(const ir::Stmt& lowered, const ScheduledGraph& scheduled);

}  // namespace weft
