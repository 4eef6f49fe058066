// Halide has no floats of 8 bits. A generator spells e4m3 as `Float(8)` and e5m2 as `BFloat(8)`. Halide can carry such
// values from one buffer to another, so everything else that is done to them is rewritten before Halide sees it.
#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

inline bool is_byte_float(const Halide::Type& type) { return type.is_float() && type.bits() == 8; }

/// If a node converts such floats or computes with them, returns the same in terms of their bits and of f32. Otherwise
/// returns an undefined Expr. The result has the same bits with and without `fast_math`.
Expr define_byte_float_operation(const Expr& expr);

/// Zero of any type. Halide cannot make a constant of these.
Expr zero_of(const Halide::Type& type);

}  // namespace weft
