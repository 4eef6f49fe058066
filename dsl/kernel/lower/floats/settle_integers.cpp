#include "dsl/kernel/lower/floats/settle_integers.h"

#include <ranges>

#include "dsl/kernel/lower/gpu/store_offsets.h"
#include "dsl/kernel/lower/operations.h"

namespace weft {
namespace {

using ir::Call;

/// Makes signed arithmetic on data wrap. The expression must have no `let`, and its indices are left alone.
class WrappingArithmetic : public ir::IRGraphMutator {
  using ir::IRGraphMutator::visit;

  Expr visit(const Call* call) override {
    if (!has_store_offset(call)) return is_access(call) ? call : ir::IRGraphMutator::visit(call);
    std::vector<Expr> args = call->args;
    args[0] = mutate(args[0]);
    return Call::make(call->type, call->name, args, call->call_type);
  }

  template <class Node, class Operation>
  Expr wrap(const Node* node, const Operation& operation) {
    const Expr a = mutate(node->a), b = mutate(node->b);
    const Halide::Type type = node->type, wrapping = type.with_code(Halide::Type::UInt);
    if (!type.is_int() || type.bits() < 32 || !reads_data(node) ||
        type.can_represent(operation(bounds_of(a), bounds_of(b)))) {
      return a.same_as(node->a) && b.same_as(node->b) ? node : Node::make(a, b);
    }
    return Halide::cast(type, Node::make(Halide::cast(wrapping, a), Halide::cast(wrapping, b)));
  }

  Expr visit(const ir::Add* node) override { return wrap(node, std::plus()); }
  Expr visit(const ir::Sub* node) override { return wrap(node, std::minus()); }
  Expr visit(const ir::Mul* node) override { return wrap(node, std::multiplies()); }

  ir::ConstantInterval bounds_of(const Expr& expr) {
    return ir::constant_integer_bounds(expr, ir::Scope<ir::ConstantInterval>::empty_scope(), &bounds_);
  }

  std::map<Expr, ir::ConstantInterval, Halide::ExprCompare> bounds_;
};

}  // namespace

std::set<std::string> funcs_in_indices(const FuncGraph& graph) {
  std::set<std::string> found;
  const auto add_callees = [&](const Expr& expr) {
    for_each_node<Call>(*expr.get(), [&](const Call* call) {
      if (call->call_type == Call::Halide) found.insert(call->name);
    });
  };
  for (const ir::Function& func : std::views::reverse(graph.funcs)) {
    for (const ir::Definition& stage : stages_of(func)) {
      for (const Expr& index : stage.args()) add_callees(index);
      for_each_read(stage, [&](const Call* call) { std::ranges::for_each(call->args, add_callees); });
    }
    if (!found.contains(func.name())) continue;
    for (const ir::Function& callee : callees(func)) found.insert(callee.name());
  }
  return found;
}

void settle_integers(const FuncGraph& graph, const std::set<std::string>& in_indices) {
  for (const ir::Function& func : graph.funcs) {
    if (in_indices.contains(func.name())) continue;
    for (ir::Definition branch : definitions_of(func)) {
      // Halide recognises an atomic update by pattern matching, which the casts would defeat.
      if (branch.schedule().atomic()) continue;
      for (Expr& value : branch.values()) {
        const Expr flat = ir::substitute_in_all_lets(value), wrapped = WrappingArithmetic().mutate(flat);
        if (!wrapped.same_as(flat)) value = ir::common_subexpression_elimination(wrapped);
      }
    }
  }
}

}  // namespace weft
