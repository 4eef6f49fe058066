#pragma once

#include <weft/schedule.h>

#include <string>

#include "dsl/kernel/schedule/syntax.h"

// Constant folding. Each function computes on constants as C++ does, and builds a call Term if an operand is symbolic.
// `at` is the operator's span, where overflow and division by zero are reported.
namespace weft {

/// Refuses a term that is neither constant nor symbolic, such as a list.
void check_number(const Term& term);

/// Whether a constant is not zero.
bool is_true(const Term& constant);

Term fold_unary(const std::string& op, Term operand, const Span& at);

/// `op` may also be "min" or "max".
Term fold_binary(const std::string& op, Term left, Term right, const Span& at);

Term fold_select(Term condition, Term if_true, Term if_false);

Term fold_abs(Term operand, const Span& at);

Term fold_cast(DType type, Term operand);

/// The value that a binding of this type holds when it is given `value`.
Term convert(Term value, BindingType type);

}  // namespace weft
