#include "dsl/algorithm/recognise_erf.h"

namespace weft {
namespace {

/// The expansion is `select(x < 0, -1, 1) * ...`, which shows where its argument would be.
Expr as_erf(const Expr& expr) {
  const auto* product = expr.as<ir::Mul>();
  const auto* sign = product && expr.type() == Halide::Float(32) ? product->a.as<ir::Select>() : nullptr;
  const auto* negative = sign ? sign->condition.as<ir::LT>() : nullptr;
  if (!negative || negative->a.type() != expr.type()) return {};
  const Expr x = ir::Variable::make(expr.type(), "x");
  const Expr expansion = ir::graph_substitute("x", negative->a, ir::substitute_in_all_lets(Halide::erf(x)));
  if (!ir::graph_equal(expansion, expr)) return {};
  return ir::Call::make(expr.type(), erf_call, {negative->a}, ir::Call::PureExtern);
}

}  // namespace

void recognise_erf(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    for (ir::Definition stage : stages_of(func)) {
      for (Expr& value : stage.values()) {
        const Expr flat = ir::substitute_in_all_lets(value);
        const Expr recognised = Rewriter(as_erf).mutate(flat);
        if (!recognised.same_as(flat)) value = ir::common_subexpression_elimination(recognised);
      }
    }
  }
}

}  // namespace weft
