#include "dsl/kernel/lower/workarounds/predicate_loads.h"

#include <algorithm>

#include "dsl/kernel/lower/operations.h"

namespace weft {
namespace {

void clamp_loads(ir::Definition definition) {
  std::map<std::string, Expr> clamped;
  for_each_node<ir::Variable>(definition.predicate(), [&](const ir::Variable* variable) {
    if (std::ranges::count(definition.schedule().splits(), variable->name, &ir::Split::old_var) == 0) return;
    for (const ir::ReductionVariable& rvar : definition.schedule().rvars()) {
      if (rvar.var == variable->name) clamped[rvar.var] = Halide::min(variable, rvar.min + rvar.extent - 1);
    }
  });
  if (clamped.empty() || !reads_data(definition.predicate())) return;
  definition.predicate() = Rewriter([&](const Expr& expr) {
                             const auto* call = expr.as<ir::Call>();
                             return call != nullptr && is_access(call) ? ir::substitute(clamped, expr) : Expr();
                           }).mutate(ir::substitute_in_all_lets(definition.predicate()));
}

}  // namespace

void clamp_predicate_loads(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    for (const ir::Definition& update : func.updates()) std::ranges::for_each(branches_of(update), clamp_loads);
  }
}

}  // namespace weft
