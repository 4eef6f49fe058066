#include "dsl/kernel/lower/operations.h"

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/floats/exact.h"
#include "dsl/kernel/tensor_core/placeholder.h"

namespace weft {

using ir::Call;
using ir::IRNodeType;

bool is_access(const Call* call) { return call && (call->call_type == Call::Halide || call->call_type == Call::Image); }

bool is_operation(const Expr& expr) {
  if (const auto* call = expr.as<Call>()) {
    const bool is_hint =
        Call::as_tag(expr) || call->is_intrinsic({Call::undef, Call::promise_clamped, Call::unsafe_promise_clamped});
    return !is_access(call) && !is_hint && !as_opaque(expr) && !tensor_core::is_placeholder(*call);
  }
  switch (expr.node_type()) {
    case IRNodeType::IntImm:
    case IRNodeType::UIntImm:
    case IRNodeType::FloatImm:
    case IRNodeType::StringImm:
    case IRNodeType::Variable:
    case IRNodeType::Cast:
    case IRNodeType::Reinterpret:
    case IRNodeType::Let: return false;
    default: return true;
  }
}

namespace {

/// Visits the value side of expressions, leaving out indices. What a `let` binds is visited once, if a value uses it.
class ValueWalker : public ir::IRGraphVisitor {
 public:
  ValueWalker(std::function<void(const Expr&)> visit_node, bool distinct)
      : visit_node_(std::move(visit_node)), distinct_(distinct) {}

  bool stopped = false;

  using ir::IRGraphVisitor::include;
  void include(const Expr& expr) override {
    if (stopped) return;
    if (const auto* let = expr.as<ir::Let>()) {
      unused_lets_[let->name] = let->value;
      return include(let->body);
    }
    if (const auto* variable = expr.as<ir::Variable>()) {
      if (auto let = unused_lets_.extract(variable->name)) include(let.mapped());
      return;
    }
    if (distinct_ && !seen_.insert(expr).second) return;
    visit_node_(expr);
    if (!is_access(expr.as<Call>())) expr.accept(this);
  }

 private:
  std::function<void(const Expr&)> visit_node_;
  bool distinct_;
  std::map<std::string, Expr> unused_lets_;
  std::set<Expr, ir::IRGraphDeepCompare> seen_;
};

}  // namespace

OperationCounter::Count OperationCounter::count(const std::vector<Expr>& values) {
  Count total;
  ValueWalker walker(
      [&](const Expr& expr) {
        total.operations += is_operation(expr) ? 1 : 0;
        const auto* call = expr.as<Call>();
        if (!is_access(call)) return;
        total.calls += 1;
        if (!call->func.defined() || !is_inlined(ir::Function(call->func), graph_)) return;
        const std::pair key(call->name, call->value_index);
        if (!inlined_.contains(key)) inlined_[key] = count({ir::Function(call->func).values()[call->value_index]});
        total.operations += inlined_[key].operations;
        total.calls += inlined_[key].calls;
      },
      /*distinct=*/false);
  for (const Expr& value : values) walker.include(value);
  return total;
}

double own_operations(const std::vector<Expr>& values) {
  double total = 0;
  ValueWalker walker([&](const Expr& expr) { total += is_operation(expr) ? 1 : 0; }, /*distinct=*/false);
  for (const Expr& value : values) walker.include(value);
  return total;
}

bool has_more_distinct_operations(const std::vector<Expr>& values, double limit) {
  double total = 0;
  // Comparing large expressions is slow, so this stops at the limit.
  ValueWalker walker([&](const Expr& expr) { walker.stopped = is_operation(expr) && ++total > limit; },
                     /*distinct=*/true);
  for (const Expr& value : values) walker.include(value);
  return walker.stopped;
}

}  // namespace weft
