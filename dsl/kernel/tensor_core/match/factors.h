// The term of a product is a list of factors. Two of them are its operands, of which one may be computed from stored
// integers. The others are scales.
#pragma once

#include <optional>
#include <vector>

#include "dsl/kernel/tensor_core/match/buffer_access.h"

namespace weft::tensor_core {

/// The load that a factor consists of, under casts that widen it for a sum and any choices between it and zero.
std::optional<BufferAccess> as_operand(const Expr& factor);

/// The factors of a term, which all have its type.
std::vector<Expr> factors_of(const Expr& term);

/// Whether one instruction multiplies these types, with sums that this type can take.
bool can_multiply(const Halide::Type& a, const Halide::Type& b, const Halide::Type& sum);

struct Term {
  BufferAccess left, right;  ///< Only the right one may be decoded.
  Expr scale;                ///< The same for all of k, or undefined.
  std::vector<Expr>
      block_scales;  ///< For operands of one byte, the factors that should change only between blocks of k.
};

/// Returns nothing if tensor cores cannot sum the product of these factors.
std::optional<Term> sort_factors(const std::vector<Expr>& factors);

/// An expression is the same over each aligned run of so many values of the variable. It is 0 if it never changes.
int constant_span(const Expr& expr, int variable);

}  // namespace weft::tensor_core
