#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Spells out each operation on which back ends would differ: casts, shifts, arithmetic on 16-bit floats, and the math
/// functions. It runs on the lowered statement, so that bounds inference and the simplifier have seen the short forms.
/// Afterwards a 16-bit float is converted only to and from f32, and does no exact arithmetic.
ir::Stmt define_operations(const ir::Stmt& stmt, const FuncGraph& graph);

/// Whether `define_operations` replaces calls of this name, such as "sin_f32".
bool is_precise_function(const std::string& name);

}  // namespace weft
