#pragma once

#include <Halide.h>

#include <string>

#include "long_sums.h"

namespace weft::ops {

/// The sum over a short k of a(k)·b(k), as a Func over `vars`. It is accumulated in f32, or in f64 if the operands are,
/// or in i32 if they are integers.
inline Halide::Func contract_short(const std::string& name, const std::vector<Halide::Var>& vars, const Halide::Expr& a,
                                   const Halide::Expr& b) {
  const Halide::Type type = !a.type().is_float() ? Halide::Int(32) : Halide::Float(a.type().bits() == 64 ? 64 : 32);
  Halide::Func product(name);
  product(vars) = Halide::Internal::make_zero(type);
  product(vars) += Halide::cast(type, a) * Halide::cast(type, b);
  return product;
}

/// Like `contract_short`, for a k of any length. A long sum is taken in blocks.
inline Halide::Func contract(const std::string& name, const std::vector<Halide::Var>& vars, const Halide::Expr& a,
                             const Halide::Expr& b) {
  Halide::Func product = contract_short(name, vars, a, b);
  if (a.type().is_float()) block_if_long(product, longest_product_run);
  return product;
}

}  // namespace weft::ops
