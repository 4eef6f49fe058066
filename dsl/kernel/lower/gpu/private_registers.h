#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// A Func that is stored in registers for a whole GPU block lets sums outlive the block's barriers. Halide gives each
/// thread a copy of all of it, in slow memory, and is wrong if a thread reads what another wrote. This gives each
/// thread only its own elements, and refuses the schedule unless no two threads touch the same one.
ir::Stmt privatise_registers(const ir::Stmt& lowered, const ScheduledGraph& scheduled);

}  // namespace weft
