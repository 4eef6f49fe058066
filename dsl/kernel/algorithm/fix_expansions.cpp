#include "dsl/kernel/algorithm/fix_expansions.h"

namespace weft {
namespace {

using ir::Call;

/// Matches Halide's expansion of erf, `select(x < 0, -1, 1) * ...`, by taking x from the select and expanding again.
Expr as_erf(const Expr& expr) {
  const auto* product = expr.as<ir::Mul>();
  const auto* sign = product && expr.type() == Halide::Float(32) ? product->a.as<ir::Select>() : nullptr;
  const auto* negative = sign ? sign->condition.as<ir::LT>() : nullptr;
  if (!negative || negative->a.type() != expr.type()) return {};
  const Expr x = ir::Variable::make(expr.type(), "x");
  const Expr expansion = ir::graph_substitute("x", negative->a, ir::substitute_in_all_lets(Halide::erf(x)));
  if (!ir::graph_equal(expansion, expr)) return {};
  return Call::make(expr.type(), erf_call, {negative->a}, Call::PureExtern);
}

/// A signed division's expansion is `select(d == 1, sign ^ n, sign ^ q)` or, to round to zero,
/// `select(d == 1, n, q - sign)`, where q reads a table at d.
Expr fix_fast_division(const Expr& expr) {
  const Halide::Type type = expr.type();
  const auto* choice = expr.as<ir::Select>();
  const auto* by_one = choice && type.is_int() ? choice->condition.as<ir::EQ>() : nullptr;
  if (!by_one || by_one->a.type() != Halide::UInt(8) || !ir::is_const_one(by_one->b)) return {};
  const Call* flipped = Call::as_intrinsic(choice->true_value, {Call::bitwise_xor});
  const bool to_zero = choice->false_value.as<ir::Sub>() != nullptr;
  const Expr &divisor = by_one->a, &numerator = flipped && !to_zero ? flipped->args[1] : choice->true_value;
  bool reads_table = false;
  for_each_node<Call>(*choice->false_value.get(), [&](const Call* call) {
    reads_table |= call->image.defined() && call->image.number_of_elements() == 256 && call->args.size() == 1 &&
                   ir::graph_equal(call->args[0], Halide::cast<int>(divisor));
  });
  const Expr sign =
      Halide::select(to_zero ? numerator >= 0 : numerator > 0, ir::make_zero(type), ir::make_const(type, -1));
  const Call* quotient = Call::as_intrinsic(choice->false_value, {Call::bitwise_xor});
  if (!reads_table || (!to_zero && !quotient) ||
      !ir::graph_equal(to_zero ? choice->false_value.as<ir::Sub>()->b : quotient->args[0], sign)) {
    return {};
  }
  const Expr wide = Halide::cast<int>(numerator);
  const Expr by_256 = Halide::cast(type, to_zero ? Halide::div_round_to_zero(wide, 256) : wide / 256);
  return Halide::select(choice->condition, numerator, divisor == 0, by_256, choice->false_value);
}

void fix(Expr& expr) {
  const Expr flat = ir::substitute_in_all_lets(expr);
  const Expr fixed =
      Rewriter([](const Expr& e) { return e.type().is_float() ? as_erf(e) : fix_fast_division(e); }).mutate(flat);
  if (!fixed.same_as(flat)) expr = ir::common_subexpression_elimination(fixed);
}

}  // namespace

void fix_expansions(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    for (ir::Definition stage : stages_of(func)) {
      for (Expr& arg : stage.args()) fix(arg);
      for (Expr& value : stage.values()) fix(value);
      fix(stage.predicate());
    }
  }
}

}  // namespace weft
