#pragma once

#include <functional>
#include <vector>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Applies a formula for scalars to each lane of lowered operands, with exact floats. Each operand and each shared step
/// is computed once. The result is undefined if the formula's is.
///
/// A formula may be an `if_then_else` whose first arm is right in every lane. That arm is taken if any lane asks for
/// it.
Expr lanewise(const std::vector<Expr>& operands, const std::function<Expr(const std::vector<Expr>&)>& formula);

}  // namespace weft
