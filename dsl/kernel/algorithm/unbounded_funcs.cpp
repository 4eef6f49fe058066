#include "dsl/kernel/algorithm/unbounded_funcs.h"

namespace weft {
namespace {

/// A range of data-dependent indices past this is the range of a type, and not of anything that is stored.
constexpr std::int64_t max_stored_range = 1 << 20;

bool is_storable(const ir::Interval& range) {
  if (!range.is_bounded()) return false;
  const Expr size = ir::simplify(Halide::cast<std::int64_t>(range.max) - Halide::cast<std::int64_t>(range.min));
  return ir::as_const_int(size).value_or(0) <= max_stored_range;
}

}  // namespace

std::set<std::string> unbounded_funcs(const FuncGraph& graph) {
  std::optional<ir::FuncValueBounds> values;  // Slow to work out, and seldom needed.
  const auto value_bounds = [&] {
    std::vector<std::string> order;
    std::ranges::transform(graph.funcs, std::back_inserter(order), &ir::Function::name);
    return ir::compute_function_value_bounds(order, ir::build_environment(graph.outputs));
  };
  std::set<std::string> unbounded;
  for (auto func = graph.funcs.rbegin(); func != graph.funcs.rend(); ++func) {
    ir::Scope<ir::Interval> scope;
    const bool roams = unbounded.contains(func->name());
    for (const std::string& var : roams ? func->args() : std::vector<std::string>())
      scope.push(var, ir::Interval::everything());
    for (const ir::Definition& stage : stages_of(*func)) {
      for_each_read(stage, [&](const ir::Call* call) {
        if (call->call_type != ir::Call::Halide || !graph.find(call->name)->can_be_inlined()) return;
        for (const Expr& index : call->args) {
          if (!roams && !reads_data(index)) continue;
          if (!values) values = value_bounds();
          const Expr shared = ir::common_subexpression_elimination(index);
          if (!is_storable(ir::bounds_of_expr_in_scope(shared, scope, *values))) unbounded.insert(call->name);
        }
      });
    }
  }
  return unbounded;
}

}  // namespace weft
