#include "dsl/lower/inline_deep.h"

#include <fmt/format.h>

#include "dsl/apply/limits.h"
#include "dsl/lower/operations.h"
#include "dsl/schedule/diagnostic.h"

namespace weft {
namespace {

/// Halide's own inlining is quick enough up to this many calls in one definition.
constexpr double calls_left_to_halide = 500;

[[noreturn]] void refuse_explosion(const ScheduledGraph& scheduled, const ir::Function& consumer,
                                   const std::vector<Expr>& values) {
  std::vector<std::string> inlined;
  for (const ir::Function& func : reachable_funcs(callees(consumer))) {
    if (is_inlined(func, scheduled.graph) && !input_read_by(func)) inlined.push_back(func.name());
  }
  const double operations = OperationCounter(scheduled.graph).count(values).operations;
  refuse(scheduled.origins.nearest(consumer.name()),
         fmt::format("inlining makes each point of {} cost {:.10g} operations, and the limit is {} distinct ones",
                     consumer.name(), operations, limits::inlined_operations),
         fmt::format("give some Funcs storage, as in {}.compute_root()",
                     inlined.empty() ? "f" : inlined[inlined.size() / 2]));
}

class Inliner {
 public:
  struct TooLarge {};

  explicit Inliner(const FuncGraph& graph) : graph_(graph) {}

  Expr expand(const Expr& body, const std::map<std::string, Expr>& vars) {
    return Rewriter([&](const Expr& expr) -> Expr {
             if (const auto* variable = expr.as<ir::Variable>()) {
               const auto found = vars.find(variable->name);
               return found == vars.end() || variable->param.defined() ? Expr() : found->second;
             }
             const auto* call = expr.as<ir::Call>();
             if (!call || !call->func.defined() || !is_inlined(ir::Function(call->func), graph_)) return {};
             return instantiate(call);
           })
        .mutate(ir::substitute_in_all_lets(body));
  }

 private:
  Expr instantiate(const ir::Call* call) {
    const ir::Function callee(call->func);
    std::vector<Expr> args = call->args;
    std::map<std::string, Expr> vars;
    for (std::size_t d = 0; d < args.size(); ++d) {
      // Simplifying makes x + 1 - 1 meet x. An index that reads data may be too large to walk as a tree.
      bool reads_data = false;
      for_each_node<ir::Call>(args[d], [&](const ir::Call* c) { reads_data |= !c->is_intrinsic(); });
      if (!reads_data) args[d] = ir::simplify(args[d]);
      vars[callee.args()[d]] = args[d];
    }
    const Expr key = ir::Call::make(callee, args, call->value_index);
    if (const auto known = instances_.find(key); known != instances_.end()) return known->second;
    if (instances_.size() > 4 * limits::inlined_operations) throw TooLarge();
    return instances_[key] = expand(callee.values()[call->value_index], vars);
  }

  const FuncGraph& graph_;
  std::map<Expr, Expr, ir::IRGraphDeepCompare> instances_;
};

}  // namespace

std::vector<Expr> with_inlined_funcs(const std::vector<Expr>& exprs, const ScheduledGraph& scheduled,
                                     const ir::Function& consumer) {
  Inliner inliner(scheduled.graph);
  std::vector<Expr> result;
  try {
    for (const Expr& expr : exprs) result.push_back(inliner.expand(expr, {}));
  } catch (const Inliner::TooLarge&) {
    refuse_explosion(scheduled, consumer, exprs);
  }
  return result;
}

void inline_deep(ScheduledGraph& scheduled) {
  OperationCounter counter(scheduled.graph);
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (is_inlined(func, scheduled.graph)) continue;
    for (const ir::Definition& stage : stages_of(func)) {
      for (ir::Definition branch : branches_of(stage)) {
        if (counter.count(branch.values()).calls <= calls_left_to_halide) continue;
        const std::vector<Expr> values = with_inlined_funcs(branch.values(), scheduled, func);
        if (has_more_distinct_operations(values, limits::inlined_operations))
          refuse_explosion(scheduled, func, branch.values());
        for (std::size_t i = 0; i < values.size(); ++i) {
          branch.values()[i] = ir::common_subexpression_elimination(values[i]);
        }
      }
    }
  }
  scheduled.graph.funcs = reachable_funcs(scheduled.graph.outputs);
}

}  // namespace weft
