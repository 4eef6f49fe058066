#include "dsl/kernel/lower/workarounds/inline_deep.h"

#include <fmt/format.h>

#include "dsl/kernel/algorithm/inliner.h"
#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/lower/operations.h"
#include "runtime/support/diagnostic.h"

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

}  // namespace

std::vector<Expr> with_inlined_funcs(const std::vector<Expr>& exprs, const ScheduledGraph& scheduled,
                                     const ir::Function& consumer) {
  Inliner inliner([&](const ir::Function& func) { return is_inlined(func, scheduled.graph); },
                  std::size_t{4} * limits::inlined_operations);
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
    for (ir::Definition branch : definitions_of(func)) {
      if (counter.count(branch.values()).calls <= calls_left_to_halide) continue;
      const std::vector<Expr> values = with_inlined_funcs(branch.values(), scheduled, func);
      if (has_more_distinct_operations(values, limits::inlined_operations))
        refuse_explosion(scheduled, func, branch.values());
      for (std::size_t i = 0; i < values.size(); ++i) {
        branch.values()[i] = ir::common_subexpression_elimination(values[i]);
      }
    }
  }
  scheduled.graph.funcs = reachable_funcs(scheduled.graph.outputs);
}

}  // namespace weft
