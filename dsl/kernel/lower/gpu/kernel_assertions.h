#pragma once

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"

namespace weft {

/// Halide guards each bound and fold with an assertion. In a GPU kernel OpenCL drops that, and CUDA traps, which ends
/// the context. This makes the host test a kernel's assertions before the launch, but for those of the `proven` bounds.
/// One that depends on the data stays a trap on CUDA, and is refused on OpenCL.
ir::Stmt assert_before_kernels(const ir::Stmt& stmt, const ScheduledGraph& scheduled, const StorageBounds& proven);

/// Whether an allocation is one in which Halide follows the window of a fold that it cannot prove safe.
bool is_fold_counter(const std::string& name);

}  // namespace weft
