#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Part of the name under which Halide's host code finds the most shared memory that any block needs.
inline constexpr const char* measured_shared_size = ".shared_size";

/// Refuses too many GPU threads, too much shared memory and too large a stack, in a fully lowered statement.
void check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

/// Weft's own passes over GPU kernels.
ir::Stmt lower_kernels(const ir::Stmt& stmt, Target::Api api);

/// Tells each CUDA kernel's PTX how many threads it has. That lifts the cap of 64 registers with which Halide loads
/// modules, and yet keeps a large block from asking for more than there are. Also avoids a fault of ptxas.
Halide::Module with_patched_ptx(const Halide::Module& module);

/// Whether code outside GPU kernels reads or writes any buffer.
bool computes_on_host(const ir::Stmt& stmt);

}  // namespace weft
