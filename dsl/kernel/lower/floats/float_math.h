#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// The f32 function that Halide calls `name`, such as "exp_f32", in plain arithmetic that vectorises and is right at
/// infinities and NaN, as Halide's own is not. Undefined for a function that needs no replacement.
/// A `fast` one may flush denormal results to zero.
Expr expand_math(const std::string& name, const std::vector<Expr>& args, bool fast);

/// erf in terms of exp.
Expr expand_erf(const Expr& x);

/// erf as a ratio of polynomials. It takes half the instructions, but rounding makes it not quite monotonic near 1.
Expr expand_rational_erf(const Expr& x);

}  // namespace weft
