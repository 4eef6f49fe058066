#pragma once

#include <map>
#include <string>

#include "dsl/algorithm/ir.h"

namespace weft {

/// Proves floats to be neither infinite nor NaN, as those are that come from integers by a little arithmetic.
class FiniteValues {
 public:
  /// Makes the names that `expr` binds known to later questions about its parts.
  void learn_lets(const Expr& expr);

  bool is_finite(const Expr& expr);

 private:
  /// A bound on the absolute value, or infinity.
  double magnitude(const Expr& expr);
  double work_out(const Expr& expr);

  std::map<std::string, Expr> lets_;
  std::map<Expr, double, Halide::ExprCompare> known_;
};

}  // namespace weft
