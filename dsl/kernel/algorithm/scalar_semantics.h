#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Halide leaves some casts, shifts, divisions and modulos undefined for some operands, and its back ends disagree
/// there. This returns an equivalent expression that is defined everywhere, made of steps on which all back ends agree.
/// It returns an undefined Expr for any other node. Compile the result with strict floats, and do not pass it here
/// again.
Expr define_operation(const Expr& expr);

}  // namespace weft
