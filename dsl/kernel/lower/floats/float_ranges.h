#pragma once

#include <map>
#include <optional>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Range analysis for floats that derive from integers, constants or clamps. It works before and after lowering.
class FloatRanges {
 public:
  using Lets = std::map<std::string, Expr>;

  /// `lets` maps variables to their definitions, and must outlive this object.
  FloatRanges(const FuncGraph& graph, Lets& lets) : graph_(graph), lets_(lets) {}

  /// Whether a float is surely neither infinite nor NaN.
  bool is_finite(const Expr& expr);

  /// Whether a float is surely a number whose whole part an integer type can hold.
  bool fits(const Expr& expr, const Halide::Type& type);

 private:
  struct Range {
    double low, high;
  };
  using Known = std::optional<Range>;  ///< Empty if the value may be NaN.

  /// Whether a float is NaN or at least zero, as a square is, however little else is known of it.
  bool is_never_negative(const Expr& expr);
  Known range_of(const Expr& expr);
  Known work_out(const Expr& expr);
  Known of_arithmetic(const Expr& expr);
  Known of_call(const ir::Call& call);
  Known of_func(const ir::Function* func, int element);
  Known either(const std::vector<Expr>& exprs);

  const FuncGraph& graph_;
  Lets& lets_;
  std::map<Expr, Known, Halide::ExprCompare> known_;
  std::map<Expr, bool, Halide::ExprCompare> never_negative_;
};

}  // namespace weft
