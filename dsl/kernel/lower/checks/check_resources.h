#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Part of the name under which the host's code finds the most memory that any block or thread needs.
inline constexpr const char* measured_shared_size = ".shared_size";

/// The most shared memory that a block may have on the target's architecture.
int most_shared_bytes(const Target& target);

/// Refuses too many GPU threads, too much shared memory and too large a stack, in a fully lowered statement. Where the
/// arguments or the GPU at hand decide, it adds an assertion before the launch instead.
ir::Stmt check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

}  // namespace weft
