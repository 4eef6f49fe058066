#pragma once

#include <functional>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Applies a scalar formula to each lane of lowered operands, in strict float arithmetic. Each operand and each common
/// subexpression is computed once. The result is undefined if the formula's is.
///
/// The formula may be an `if_then_else` whose first arm is right in every lane. All lanes take that arm if any needs
/// it.
Expr lanewise(const std::vector<Expr>& operands, const std::function<Expr(const std::vector<Expr>&)>& formula);

}  // namespace weft
