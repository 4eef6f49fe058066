#include "dsl/kernel/lower/workarounds/block_scratch.h"

#include <set>

namespace weft {
namespace {

/// A `halide_dimension_t` is a min, an extent, a stride and flags.
constexpr std::size_t fields = 4, extent_field = 1, stride_field = 2;

const ir::Call* as_dimensions(const Expr& expr) { return ir::Call::as_intrinsic(expr, {ir::Call::make_struct}); }

class ScratchWidener : public ir::IRMutator {
  using ir::IRMutator::visit;

  static std::string twin_of(const std::string& variable) { return variable + ".wide"; }

  /// Recomputes an index with 64-bit sums and products. A let variable is replaced by a 64-bit twin, defined likewise.
  Expr wide(const Expr& expr) {
    const Halide::Type type = Halide::Int(64, expr.type().lanes());
    if (!expr.type().is_int() || expr.type().bits() < 32) return Halide::cast(type, expr);
    if (const auto* add = expr.as<ir::Add>()) return wide(add->a) + wide(add->b);
    if (const auto* sub = expr.as<ir::Sub>()) return wide(sub->a) - wide(sub->b);
    if (const auto* mul = expr.as<ir::Mul>()) return wide(mul->a) * wide(mul->b);
    if (const auto* ramp = expr.as<ir::Ramp>())
      return ir::Ramp::make(wide(ramp->base), wide(ramp->stride), ramp->lanes);
    if (const auto* same = expr.as<ir::Broadcast>()) return ir::Broadcast::make(wide(same->value), same->lanes);
    if (const auto* cast = expr.as<ir::Cast>(); cast && cast->type == type) return wide(cast->value);
    if (expr.as<ir::Let>()) return wide(ir::substitute_in_all_lets(expr));
    if (const auto* call = expr.as<ir::Call>(); call && call->type == type && call->is_intrinsic()) {
      if (const Expr plain = ir::lower_intrinsic(call); plain.defined() && !plain.as<ir::Call>()) return wide(plain);
    }
    if (const auto* variable = expr.as<ir::Variable>(); variable && lets_.contains(variable->name)) {
      wanted_.insert(variable->name);
      return ir::Variable::make(type, twin_of(variable->name));
    }
    return Halide::cast(type, expr);
  }

  template <class Let>
  auto visit_let(const Let* let) -> decltype(let->body) {
    const Expr value = mutate(let->value);
    auto body = [&] {
      const ir::ScopedBinding<> binding(ir::is_pure(value), lets_, let->name);
      return mutate(let->body);
    }();
    if (wanted_.erase(let->name) > 0) body = Let::make(twin_of(let->name), wide(value), body);
    return Let::make(let->name, value, body);
  }
  Expr visit(const ir::Let* let) override { return visit_let(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return visit_let(let); }

  Expr visit(const ir::Load* load) override {
    if (!scratch_.contains(load->name + ".buffer")) return ir::IRMutator::visit(load);
    return ir::Load::make(load->type, load->name, wide(mutate(load->index)), load->image, load->param,
                          mutate(load->predicate), load->alignment);
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (!scratch_.contains(store->name + ".buffer")) return ir::IRMutator::visit(store);
    return ir::Store::make(store->name, mutate(store->value), wide(mutate(store->index)), store->param,
                           mutate(store->predicate), store->alignment);
  }

  /// A stride has 32 bits, so the buffer's second dimension takes all the blocks.
  ir::Stmt visit(const ir::Allocate* allocate) override {
    const std::vector<Expr> extents = block_scratch_extents(allocate);
    if (extents.empty()) return ir::IRMutator::visit(allocate);
    const auto flatten = [&](const Expr& expr) -> Expr {
      const ir::Call* dimensions = as_dimensions(expr);
      if (!dimensions) return {};
      std::vector<Expr> args = dimensions->args;
      for (std::size_t at = fields; at < args.size(); at += fields) {
        args[at + extent_field] = at == fields ? extents[1] : 1;
        args[at + stride_field] = extents[0];
      }
      return ir::Call::make(dimensions->type, dimensions->name, args, dimensions->call_type);
    };
    const ir::ScopedBinding<> binding(scratch_, allocate->name);
    return ir::Allocate::make(allocate->name, allocate->type, allocate->memory_type, allocate->extents,
                              allocate->condition, mutate(allocate->body), Rewriter(flatten).mutate(allocate->new_expr),
                              allocate->free_function, allocate->padding);
  }

  ir::Scope<> scratch_, lets_;
  std::set<std::string> wanted_;  ///< The variables whose twins are used.
};

}  // namespace

std::vector<Expr> block_scratch_extents(const ir::Allocate* allocate) {
  std::vector<Expr> extents;
  if (allocate->free_function != "halide_device_free_as_destructor") return extents;
  for_each_node<ir::Call>(ir::substitute_in_all_lets(allocate->new_expr), [&](const ir::Call* call) {
    if (!as_dimensions(call)) return;
    extents = {call->args[extent_field], 1};
    for (std::size_t at = fields; at < call->args.size(); at += fields) extents[1] *= call->args[at + extent_field];
  });
  return extents;
}

ir::Stmt widen_block_scratch(const ir::Stmt& stmt) { return ScratchWidener().mutate(stmt); }

}  // namespace weft
