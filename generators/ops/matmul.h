#pragma once

#include <Halide.h>

#include <string>

namespace weft::ops {

/// The sum over k of a(k)·b(k), accumulated in f32, as a Func over `vars`.
inline Halide::Func contract(const std::string& name, const std::vector<Halide::Var>& vars, const Halide::Expr& a,
                             const Halide::Expr& b) {
  Halide::Func product(name);
  product(vars) = 0.0f;
  product(vars) += Halide::cast<float>(a) * Halide::cast<float>(b);
  return product;
}

}  // namespace weft::ops
