#pragma once

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"

namespace weft {

/// Halide guards each bound and fold with an assertion. Inside a GPU kernel, OpenCL drops the assertion, and CUDA
/// traps, which destroys the context. This hoists a kernel's assertions to the host, before the launch, except for the
/// `proven` bounds. An assertion that depends on the data stays a trap on CUDA, and is refused on OpenCL.
ir::Stmt assert_before_kernels(const ir::Stmt& stmt, const ScheduledGraph& scheduled, const StorageBounds& proven);

/// Whether an allocation is a counter with which Halide tracks a storage fold that it cannot prove safe.
bool is_fold_counter(const std::string& name);

}  // namespace weft
