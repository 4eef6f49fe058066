#pragma once

#include "runtime/kernel/binding.h"

/// The checks that a CallBinding makes, and their messages, which count axes in NumPy's order.
namespace weft {

/// Every given name is an argument's.
void check_names(const Signature& signature, const Tensors& given);

/// The argument is present if it must be, with a type, a rank and extents that Halide can take.
void check_tensor(const CallBinding& binding, const BoundArgument& bound);

/// Inputs meet their extent formulas, and every output has a usable size.
void check_extents(const CallBinding& binding);

/// What a formula demands of a dimension's `extent` or `stride`, as in "7, as axis 1 of a (f32[3, 7]) is".
std::string describe_requirement(const CallBinding& binding, const BoundArgument& bound, int dimension, Formula::Op op);

}  // namespace weft
