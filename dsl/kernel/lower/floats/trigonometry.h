#pragma once

// The circular functions and their inverses, in plain arithmetic on an f32 or an f64, which must be kept exact.

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// These three are accurate for any argument. Each is an `if_then_else` whose first arm is right everywhere, and whose
/// second arm is quicker and gives the same bits wherever the condition is false.
Expr precise_sin(const Expr& x);
Expr precise_cos(const Expr& x);
Expr precise_tan(const Expr& x);

Expr precise_asin(const Expr& x);
Expr precise_acos(const Expr& x);
Expr precise_atan(const Expr& x);
Expr precise_atan2(const Expr& y, const Expr& x);

}  // namespace weft
