#pragma once

#include "dsl/kernel/window/plan.h"

namespace weft::window {

/// The Funcs that a window on `func` computes, itself last.
std::vector<ir::Function> funcs_in_window(const ir::Function& func);

/// Writes out the updates of each of those Funcs in its pure definition. Refuses any that is not a short reduction.
void unroll_updates(const Request& request, const FuncGraph& graph);

/// Halide cannot express a window, so the Funcs get a schedule in which one thread computes each tile. Halide infers
/// bounds, checks buffers, allocates and copies for that. After lowering, the window's kernels replace the loops.
void schedule_stand_in(const Plan& plan, const FuncGraph& graph);

}  // namespace weft::window
