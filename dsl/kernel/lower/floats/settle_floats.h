#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Fixes what each Func's float arithmetic means, before Halide is free to change it. A Func under fast_math keeps
/// only its comparisons exact; any other is computed operation by operation as written.
void settle_floats(const ScheduledGraph& scheduled);

/// Whether LLVM must be told that floats are exact wherever an instruction does not say otherwise.
bool has_exact_floats(const ir::Stmt& lowered, const ScheduledGraph& scheduled);

/// The ε in the bound on the outputs' error against the reference, or 0 if they must match it bit for bit.
double rounding_epsilon(const ScheduledGraph& scheduled);

}  // namespace weft
