#include "dsl/kernel/algorithm/predicated_indices.h"

#include <algorithm>

namespace weft {
namespace {

/// Adds each integer expression that the condition keeps at 0 or below.
void add_limits(const Expr& condition, std::vector<Expr>& limits) {
  const auto add = [&](const Expr& a, const Expr& b, int gap) {
    if (a.type() == Halide::Int(32)) limits.push_back(a - b + gap);
  };
  if (const auto* both = condition.as<ir::And>()) {
    add_limits(both->a, limits);
    add_limits(both->b, limits);
  }
  if (const auto* less = condition.as<ir::LT>()) add(less->a, less->b, 1);
  if (const auto* at_most = condition.as<ir::LE>()) add(at_most->a, at_most->b, 0);
  if (const auto* greater = condition.as<ir::GT>()) add(greater->b, greater->a, 1);
  if (const auto* at_least = condition.as<ir::GE>()) add(at_least->b, at_least->a, 0);
}

/// Whether an expression is the same at every step of every loop.
bool is_invariant(const Expr& expr) {
  bool varies = reads_data(expr) || !ir::is_pure(expr);
  for_each_node<ir::Variable>(*expr.get(), [&](const ir::Variable* name) { varies |= !name->param.defined(); });
  return !varies;
}

Expr promised(const Expr& part, const std::vector<Expr>& limits) {
  if (part.type() != Halide::Int(32) || part.as<ir::Variable>() || is_invariant(part)) return {};
  Expr low, high;
  for (const Expr& limit : limits) {
    const Expr below = ir::simplify(part + limit), above = ir::simplify(part - limit);
    if (is_invariant(below)) low = low.defined() ? Halide::max(low, below) : below;
    if (is_invariant(above)) high = high.defined() ? Halide::min(high, above) : above;
  }
  if (!low.defined() && !high.defined()) return {};
  return ir::promise_clamped(part, low.defined() ? low : part, high.defined() ? high : part);
}

}  // namespace

void promise_predicated_indices(ir::Definition definition) {
  std::vector<Expr> limits;
  add_limits(ir::substitute_in_all_lets(ir::remove_likelies(definition.predicate())), limits);
  if (limits.empty()) return;
  Rewriter in_index([&](const Expr& part) { return promised(part, limits); });
  Rewriter in_reads([&](const Expr& expr) -> Expr {
    const auto* call = expr.as<ir::Call>();
    if (!call || (call->call_type != ir::Call::Halide && call->call_type != ir::Call::Image)) return {};
    std::vector<Expr> args = call->args;
    for (Expr& arg : args) arg = in_index.mutate(arg);
    if (std::ranges::equal(args, call->args, &Expr::same_as)) return {};
    return ir::Call::make(call->type, call->name, args, call->call_type, call->func, call->value_index, call->image,
                          call->param);
  });
  const auto rewrite = [](std::vector<Expr>& exprs, Rewriter& rewriter) {
    for (Expr& expr : exprs) {
      const Expr flat = ir::substitute_in_all_lets(expr), result = rewriter.mutate(flat);
      if (!result.same_as(flat)) expr = ir::common_subexpression_elimination(result);
    }
  };
  rewrite(definition.args(), in_index);
  rewrite(definition.args(), in_reads);
  rewrite(definition.values(), in_reads);
}

void promise_predicated_indices(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    for (const ir::Definition& update : func.updates()) {
      for (const ir::Definition& branch : branches_of(update)) promise_predicated_indices(branch);
    }
  }
}

}  // namespace weft
