#include "dsl/kernel/lower/gpu/kernel_assertions.h"

#include <fmt/format.h>

#include <ranges>

#include "dsl/kernel/apply/sites.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

ir::Stmt nothing() { return ir::Evaluate::make(0); }

/// Hoists a kernel's assertions to the host, by slicing it down to them and what they depend on, as serial code.
class AssertionHoister : public ir::IRMutator {
 public:
  AssertionHoister(const ScheduledGraph& scheduled, const StorageBounds& proven)
      : scheduled_(scheduled), proven_(proven) {}

  /// The host's loops run only at sizes for which interval arithmetic cannot prove every assertion.
  ir::Stmt of(const ir::Stmt& kernel) {
    const ir::Stmt loops = mutate(kernel);
    const Expr doubt = ir::simplify(!surely_holds_);
    if (ir::is_const_zero(doubt)) return nothing();
    return ir::IfThenElse::make(ir::common_subexpression_elimination(doubt), loops);
  }

 private:
  using ir::IRMutator::visit;

  bool needs_device(const Expr& expr) const {
    bool found = ir::expr_uses_vars(expr, on_device_);
    for_each_node<ir::Load>(expr, [&](const ir::Load* load) { found |= !counters_.contains(load->name); });
    for_each_node<ir::Call>(expr, [&](const ir::Call* call) { found |= !call->is_pure(); });
    return found;
  }

  /// Substitutes the enclosing lets, which leaves only the kernel's loop variables and the host's variables.
  Expr expanded(Expr expr) const {
    for (const auto& [name, value] : std::views::reverse(lets_)) {
      if (ir::expr_uses_var(expr, name)) expr = ir::Let::make(name, value, expr);
    }
    return ir::simplify(ir::substitute_in_all_lets(expr));
  }

  /// A condition on the host's variables that implies this one at every step of the loops.
  Expr sufficient_for(const Expr& condition) const {
    if (const auto* let = condition.as<ir::Let>()) return sufficient_for(ir::substitute_in_all_lets(let));
    if (const auto* both = condition.as<ir::And>()) return sufficient_for(both->a) && sufficient_for(both->b);
    const auto at_most = [&](const Expr& difference, int limit) {
      const Expr tight = ir::simplify(ir::bound_correlated_differences(ir::simplify(difference)));
      const ir::ConstantInterval bounds = ir::constant_integer_bounds(tight);
      return bounds.max_defined && bounds.max <= limit ? ir::const_true() : tight <= limit;
    };
    Expr test = condition;
    if (const auto* le = test.as<ir::LE>(); le && le->a.type().is_int()) {
      test = at_most(le->a - le->b, 0);
    } else if (const auto* lt = test.as<ir::LT>(); lt && lt->a.type().is_int()) {
      test = at_most(lt->a - lt->b, -1);
    }
    const Expr always = ir::and_condition_over_domain(test, loops_);
    bool varies = needs_device(always);
    for_each_node<ir::Load>(always, [&](const ir::Load*) { varies = true; });
    return varies ? ir::const_false() : always;
  }

  ir::Stmt visit(const ir::AssertStmt* check) override {
    const auto* error = check->message.as<ir::Call>();
    if (!error) return nothing();
    std::vector<std::string> names;
    for (const Expr& arg : error->args) {
      if (const auto* name = arg.as<ir::StringImm>()) names.push_back(name->value);
    }
    if (error->name == "halide_error_storage_bound_too_small" && proven_.contains({names[0], names[1]}))
      return nothing();
    const Expr sufficient = ir::simplify(sufficient_for(expanded(check->condition)));
    if (ir::is_const_one(sufficient)) return nothing();
    if (needs_device(check->condition)) {
      if (scheduled_.target.api() == Target::Api::cuda) return nothing();
      const std::string func = names.empty() ? "" : names[error->name == "halide_error_explicit_bounds_too_small"];
      refuse(scheduled_.origins.nearest(func, {"bound", "bound_extent", "bound_storage", "fold_storage"}),
             fmt::format("whether {} fits this depends on the data, and an OpenCL kernel cannot check it", func),
             "widen or remove it");
    }
    surely_holds_ = surely_holds_ && sufficient;
    std::vector<Expr> args = error->args;
    for (Expr& arg : args) arg = needs_device(arg) ? ir::make_zero(arg.type()) : arg;
    return ir::AssertStmt::make(check->condition, ir::Call::make(error->type, error->name, args, error->call_type));
  }

  ir::Stmt visit(const ir::LetStmt* let) override {
    const ir::ScopedBinding<> binding(needs_device(let->value), on_device_, let->name);
    lets_.emplace_back(let->name, let->value);
    const ir::Stmt body = mutate(let->body);
    lets_.pop_back();
    return ir::stmt_uses_var(body, let->name) ? ir::LetStmt::make(let->name, let->value, body) : body;
  }

  ir::Stmt visit(const ir::For* loop) override {
    bool asserts = false;
    for_each_node<ir::AssertStmt>(loop->body, [&](const ir::AssertStmt*) { asserts = true; });
    if (!asserts && counters_.empty()) return nothing();
    const bool follows_data = needs_device(loop->min) || needs_device(loop->extent);
    const ir::ScopedBinding<> binding(follows_data, on_device_, loop->name);
    const ir::ScopedBinding<ir::Interval> steps(
        loops_, loop->name,
        ir::Interval(ir::bounds_of_expr_in_scope(expanded(loop->min), loops_).min,
                     ir::bounds_of_expr_in_scope(expanded(loop->min + loop->extent - 1), loops_).max));
    ir::Stmt body = mutate(loop->body);
    if (follows_data || ir::is_no_op(body)) return body;
    if (!ir::stmt_uses_var(body, loop->name)) return ir::IfThenElse::make(loop->extent > 0, body);
    return ir::For::make(loop->name, loop->min, loop->extent, ir::ForType::Serial, Halide::Partition::Never,
                         Halide::DeviceAPI::None, body);
  }

  ir::Stmt visit(const ir::IfThenElse* branch) override {
    const ir::Stmt taken = mutate(branch->then_case);
    const ir::Stmt other = branch->else_case.defined() ? mutate(branch->else_case) : nothing();
    if (ir::is_no_op(taken) && ir::is_no_op(other)) return nothing();
    return needs_device(branch->condition) ? ir::Block::make(taken, other)
                                           : ir::IfThenElse::make(branch->condition, taken, other);
  }

  ir::Stmt visit(const ir::Block* block) override {
    const ir::Stmt first = mutate(block->first), rest = mutate(block->rest);
    return ir::is_no_op(first) ? rest : ir::is_no_op(rest) ? first : ir::Block::make(first, rest);
  }

  ir::Stmt visit(const ir::Allocate* allocate) override {
    if (!is_fold_counter(allocate->name)) return mutate(allocate->body);
    counters_.insert(allocate->name);
    const ir::Stmt body = mutate(allocate->body);
    counters_.erase(allocate->name);
    return ir::Allocate::make(allocate->name, allocate->type, Halide::MemoryType::Stack, allocate->extents,
                              ir::const_true(), body);
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (needs_device(store->value)) counters_.erase(store->name);
    return counters_.contains(store->name) ? store : nothing();
  }

  ir::Stmt visit(const ir::ProducerConsumer* node) override { return mutate(node->body); }
  ir::Stmt visit(const ir::Atomic* node) override { return mutate(node->body); }
  ir::Stmt visit(const ir::Evaluate*) override { return nothing(); }
  ir::Stmt visit(const ir::Free*) override { return nothing(); }

  const ScheduledGraph& scheduled_;
  const StorageBounds& proven_;
  std::vector<std::pair<std::string, Expr>> lets_;
  ir::Scope<ir::Interval> loops_;
  ir::Scope<> on_device_;           ///< The variables whose values the host cannot know.
  std::set<std::string> counters_;  ///< The counters of storage folding that the host can track too.
  Expr surely_holds_ = ir::const_true();
};

class BeforeKernels : public ir::IRMutator {
 public:
  BeforeKernels(const ScheduledGraph& scheduled, const StorageBounds& proven)
      : scheduled_(scheduled), proven_(proven) {}

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    if (!is_gpu_loop(loop->for_type)) return ir::IRMutator::visit(loop);
    const ir::Stmt checks = AssertionHoister(scheduled_, proven_).of(loop);
    return ir::is_no_op(checks) ? ir::Stmt(loop) : ir::Block::make(checks, loop);
  }

  const ScheduledGraph& scheduled_;
  const StorageBounds& proven_;
};

}  // namespace

ir::Stmt assert_before_kernels(const ir::Stmt& stmt, const ScheduledGraph& scheduled, const StorageBounds& proven) {
  return BeforeKernels(scheduled, proven).mutate(stmt);
}

bool is_fold_counter(const std::string& name) {
  // Inside a kernel Halide adds a number to the name of each allocation.
  const std::string stem = name.substr(0, name.find_last_not_of(".0123456789") + 1);
  return stem.ends_with(".head") || stem.ends_with(".head_next");
}

}  // namespace weft
