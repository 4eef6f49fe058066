#pragma once

#include "dsl/apply/apply.h"

namespace weft {

/// Refuses too many GPU threads, too much shared memory and too large a stack, in a fully lowered statement.
void check_resources(const ir::Stmt& stmt, const ScheduledGraph& scheduled);

/// Halide's GPU back ends abort on bf16. Inside kernels, holds each such value as its 16 bits.
ir::Stmt lower_bfloat_on_device(const ir::Stmt& stmt);

/// Tells each CUDA kernel's PTX how many threads it has. That lifts the cap of 64 registers with which Halide loads
/// modules, and yet keeps a large block from asking for more than there are.
Halide::Module with_launch_bounds(const Halide::Module& module);

/// Whether code outside GPU kernels reads or writes any buffer.
bool computes_on_host(const ir::Stmt& stmt);

}  // namespace weft
