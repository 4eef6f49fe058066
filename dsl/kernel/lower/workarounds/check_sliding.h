#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Compares a loop nest before and after Halide slides its windows, and refuses those that it slid wrongly.
void check_sliding(const ir::Stmt& before, const ir::Stmt& after, const ScheduledGraph& scheduled);

}  // namespace weft
