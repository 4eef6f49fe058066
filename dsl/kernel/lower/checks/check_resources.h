#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Part of the name under which Halide's host code finds the most shared memory that any block needs.
inline constexpr const char* measured_shared_size = ".shared_size";

/// Refuses too many GPU threads, too much shared memory and too large a stack, in a fully lowered statement.
void check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

}  // namespace weft
