#pragma once

// The exponential functions and their inverses, in plain arithmetic on an f32 or an f64, which must be kept exact.

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

Expr precise_exp(const Expr& x);
Expr precise_log(const Expr& x);
Expr precise_sinh(const Expr& x);
Expr precise_cosh(const Expr& x);
Expr precise_tanh(const Expr& x);
Expr precise_asinh(const Expr& x);
Expr precise_acosh(const Expr& x);
Expr precise_atanh(const Expr& x);

/// These two take only f64.
Expr precise_pow(const Expr& x, const Expr& y);
Expr precise_erf(const Expr& x);

/// Computes x to the power y from |x| to that power, by adding the sign and the special cases of C's pow.
Expr signed_power(const Expr& magnitude, const Expr& x, const Expr& y);

}  // namespace weft
