#include "dsl/kernel/lower/floats/exact.h"

namespace weft {

using ir::Call;

Expr strict(Call::IntrinsicOp op, const Expr& a, const Expr& b) {
  const bool compares = op == Call::strict_lt || op == Call::strict_eq;
  return Call::make(compares ? Halide::Bool(b.type().lanes()) : b.type(), op, {a, b}, Call::PureIntrinsic);
}

Expr keep_special_values(const Expr& expr) {
  const auto exact = [&](const auto* node, Call::IntrinsicOp op, bool swap = false) -> Expr {
    if (!node->a.type().is_float()) return {};
    return strict(op, swap ? node->b : node->a, swap ? node->a : node->b);
  };
  if (const auto* node = expr.as<ir::LT>()) return exact(node, Call::strict_lt);
  // On x86 Halide compiles a vector's a <= b as !(b < a), even when strict, and that is true for a NaN.
  const auto or_equal = [&](const auto* node, bool swap) {
    return node->a.type().is_float() ? exact(node, Call::strict_lt, swap) || exact(node, Call::strict_eq) : Expr();
  };
  if (const auto* node = expr.as<ir::LE>()) return or_equal(node, false);
  if (const auto* node = expr.as<ir::GT>()) return exact(node, Call::strict_lt, true);
  if (const auto* node = expr.as<ir::GE>()) return or_equal(node, true);
  if (const auto* node = expr.as<ir::EQ>()) return exact(node, Call::strict_eq);
  if (const auto* node = expr.as<ir::Min>()) return exact(node, Call::strict_min);
  if (const auto* node = expr.as<ir::Max>()) return exact(node, Call::strict_max);
  if (const auto* node = expr.as<ir::NE>(); node && node->a.type().is_float()) return !exact(node, Call::strict_eq);
  if (const auto* node = expr.as<ir::Sub>(); node && ir::graph_equal(node->a, node->b)) {
    return exact(node, Call::strict_sub);
  }
  if (const auto* node = expr.as<ir::Div>(); node && ir::graph_equal(node->a, node->b)) {
    return exact(node, Call::strict_div);
  }
  if (const auto* node = expr.as<ir::Mul>(); node && (ir::is_const_zero(node->a) || ir::is_const_zero(node->b))) {
    return exact(node, Call::strict_mul);
  }
  return {};
}

// Halide's strictify_float walks a tree, which takes exponential time on shared subexpressions.
Expr keep_everything(const Expr& expr) {
  if (!expr.type().is_float()) return keep_special_values(expr);
  if (const auto* node = expr.as<ir::Add>()) return strict(Call::strict_add, node->a, node->b);
  if (const auto* node = expr.as<ir::Sub>()) return strict(Call::strict_sub, node->a, node->b);
  if (const auto* node = expr.as<ir::Mul>()) return strict(Call::strict_mul, node->a, node->b);
  if (const auto* node = expr.as<ir::Div>()) return strict(Call::strict_div, node->a, node->b);
  return keep_special_values(expr);
}

// Bounds inference sees through a strict product.
Expr opaque(const Expr& value) {
  if (value.type().is_float()) return strict(Call::strict_mul, value, ir::make_one(value.type()));
  return Call::make(value.type(), Call::bitwise_xor, {value, ir::make_zero(value.type())}, Call::PureIntrinsic);
}

const Expr* as_opaque(const Expr& expr) {
  const Call* call = Call::as_intrinsic(expr, {Call::strict_mul, Call::bitwise_xor});
  const bool changes_nothing = call && (expr.type().is_float() ? ir::is_const_one : ir::is_const_zero)(call->args[1]);
  return changes_nothing ? call->args.data() : nullptr;
}

}  // namespace weft
