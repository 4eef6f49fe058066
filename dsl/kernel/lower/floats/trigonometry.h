#pragma once

// The circular functions and their inverses, in plain arithmetic on an f32 or an f64, which must be kept exact.

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Each is right at any size. It is an `if_then_else` whose first arm is right everywhere, and whose second is quicker
/// and has the same bits wherever the condition fails.
Expr precise_sin(const Expr& x);
Expr precise_cos(const Expr& x);
Expr precise_tan(const Expr& x);

Expr precise_asin(const Expr& x);
Expr precise_acos(const Expr& x);
Expr precise_atan(const Expr& x);
Expr precise_atan2(const Expr& y, const Expr& x);

}  // namespace weft
