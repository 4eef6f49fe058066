#pragma once

#include "dsl/kernel/window/plan.h"

namespace weft::window {

/// The host's code for a window: it returns `misfit` unless the plan fits, and otherwise launches one of two kernels.
ir::Stmt launch(const Plan& plan, const FuncGraph& graph, const Halide::Type& index_type, const Expr& misfit);

/// Puts that code in place of the kernel that Halide has made of the Func's stand-in schedule.
ir::Stmt replace_stand_in(const ir::Stmt& lowered, const std::string& func, const ir::Stmt& launch);

}  // namespace weft::window
