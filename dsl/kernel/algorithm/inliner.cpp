#include "dsl/kernel/algorithm/inliner.h"

namespace weft {

Expr Inliner::expand(const Expr& body, const std::map<std::string, Expr>& vars) {
  return Rewriter([&](const Expr& expr) -> Expr {
           if (const auto* variable = expr.as<ir::Variable>()) {
             const auto found = vars.find(variable->name);
             return found == vars.end() || variable->param.defined() ? Expr() : found->second;
           }
           const auto* call = expr.as<ir::Call>();
           if (!call || !call->func.defined() || !is_chosen_(ir::Function(call->func))) return {};
           return instantiate(call);
         })
      .mutate(ir::substitute_in_all_lets(body));
}

Expr Inliner::instantiate(const ir::Call* call) {
  const ir::Function callee(call->func);
  std::vector<Expr> args = call->args;
  std::map<std::string, Expr> vars;
  for (std::size_t d = 0; d < args.size(); ++d) {
    // Simplifying lets x + 1 - 1 share a result with x. An index that reads data may be too large to simplify.
    bool reads_data = false;
    for_each_node<ir::Call>(args[d], [&](const ir::Call* c) { reads_data |= !c->is_intrinsic(); });
    if (!reads_data) args[d] = ir::simplify(args[d]);
    vars[callee.args()[d]] = args[d];
  }
  const Expr key = ir::Call::make(callee, args, call->value_index);
  if (const auto known = instances_.find(key); known != instances_.end()) return known->second;
  if (instances_.size() > limit_) throw TooLarge();
  return instances_[key] = expand(callee.values()[call->value_index], vars);
}

}  // namespace weft
