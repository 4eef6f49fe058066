#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Halide leaves some casts, shifts, divisions and modulos undefined for some operands, and its back ends disagree
/// there. This returns an equivalent expression that is defined everywhere, made of steps on which all back ends agree.
/// It returns an undefined Expr for any other node. Compile the result with strict floats, and do not pass it here
/// again.
Expr define_operation(const Expr& expr);

/// Rounds an f64 to f32, setting the last bit if the result is inexact. A second rounding then adds no double rounding.
Expr round_to_odd(const Expr& x);

}  // namespace weft
