// Patterns of particular ops that let a kernel do less. A kernel is right without them, so a new op need not join any.

#pragma once

#include <string>

#include "dsl/graph/codegen/body.h"

namespace weft::fusion {

/// Whether a value is only compared, or subtracted under an exp as a softmax's maximum is, so that the sign of a zero
/// has no effect.
bool ignores_sign_of_zero(const Graph& graph, const std::string& value);

/// Whether a value is a product of two tensors that only sums read, and so may be part of a fused multiply-add.
bool is_term_of_sums(const Body& body, const Body::Value& value);

/// Whether a value is one of those that `lower_matvecs` puts between a matrix and the sums of its rows.
bool is_step_of_matvec(const Body::Value& value);

}  // namespace weft::fusion
