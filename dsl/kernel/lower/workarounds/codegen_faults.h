#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Works around three faults of Halide's LLVM back end. It aborts on a masked access whose last slice has one lane
/// (halide/Halide#8922), and on a vector access at a negative constant index. And it indexes the mutexes of an atomic
/// update past their array.
ir::Stmt avoid_codegen_faults(const ir::Stmt& stmt);

/// Works around a fault of Halide's LLVM back end under the profiler. A failure in a run of assertions returns without
/// calling the destructors, which leaves the profiler sampling a dead stack. This keeps assertions from forming runs.
ir::Stmt separate_assertions(const ir::Stmt& stmt);

}  // namespace weft
