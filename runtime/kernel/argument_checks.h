#pragma once

#include "runtime/kernel/binding.h"

/// The checks that a CallBinding makes, and their messages, which count axes in NumPy's order.
namespace weft {

/// Checks that every given tensor has the name of an argument.
void check_names(const Signature& signature, const Tensors& given);

/// Checks that a required argument is present, with a type, a rank and extents that Halide can take.
void check_tensor(const CallBinding& binding, const BoundArgument& bound);

/// Checks that the given tensors meet their extent formulas, and that every output has a usable size.
void check_extents(const CallBinding& binding);

/// What a formula demands of a dimension's `extent` or `stride`, as in "7, as axis 1 of a (f32[3, 7]) is".
std::string describe_requirement(const CallBinding& binding, const BoundArgument& bound, int dimension, Formula::Op op);

}  // namespace weft
