#include "dsl/kernel/lower/workarounds/storage_passes.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_set>

namespace weft {
namespace {

/// Keeps the statements that mention one Func, with the loops, the conditions and the lets that they depend on.
class Slicer : public ir::IRMutator {
 public:
  explicit Slicer(const std::string& func) : func_(func) {}

  using ir::IRMutator::mutate;
  Expr mutate(const Expr& expr) override { return expr; }

 private:
  using ir::IRMutator::visit;

  template <class Node>
  bool mentions(const Node& node) const {
    struct Finder : ir::IRVisitor {
      std::string_view func;
      bool found = false;
      using ir::IRVisitor::visit;
      void visit(const ir::StringImm* text) override { found |= text->value == func; }
      void visit(const ir::Variable* variable) override {
        found |= variable->type.is_handle() && variable->name.starts_with(func);
      }
      void visit(const ir::Call* call) override {
        found |= call->name == func;
        ir::IRVisitor::visit(call);
      }
    } finder;
    finder.func = func_;
    node.accept(&finder);
    return finder.found;
  }

  template <class Node>
  void note_variables(const Node& node) {
    for_each_node<ir::Variable>(node, [&](const ir::Variable* variable) { used_.insert(variable->name); });
  }

  ir::Stmt leaf(const ir::Stmt& stmt, bool is_own = false) {
    if (!is_own && !mentions(stmt)) return nothing_;
    note_variables(stmt);
    return stmt;
  }

  ir::Stmt visit(const ir::Provide* provide) override { return leaf(provide, provide->name == func_); }
  ir::Stmt visit(const ir::Evaluate* evaluate) override { return leaf(evaluate); }
  ir::Stmt visit(const ir::AssertStmt* assertion) override { return leaf(assertion); }
  ir::Stmt visit(const ir::Prefetch* prefetch) override { return mutate(prefetch->body); }
  ir::Stmt visit(const ir::Realize* realize) override { return mutate(realize->body); }

  ir::Stmt visit(const ir::LetStmt* let) override {
    ir::Stmt body = mutate(let->body);
    if (!used_.contains(let->name) && !mentions(let->value)) return body;
    note_variables(let->value);
    return ir::LetStmt::make(let->name, let->value, body);
  }

  ir::Stmt visit(const ir::Block* block) override {
    ir::Stmt first = mutate(block->first), rest = mutate(block->rest);
    return first.same_as(nothing_) ? rest : rest.same_as(nothing_) ? first : ir::Block::make(first, rest);
  }

  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    return node->name == func_ ? ir::IRMutator::visit(node) : mutate(node->body);
  }

  ir::Stmt visit(const ir::For* loop) override {
    ir::Stmt sliced = ir::IRMutator::visit(loop);
    if (sliced.as<ir::For>()->body.same_as(nothing_) && !mentions(loop->min + loop->extent)) return nothing_;
    note_variables(loop->min);
    note_variables(loop->extent);
    used_.insert({loop->name + ".loop_min", loop->name + ".loop_max"});  // Halide looks these up by name.
    return sliced;
  }

  ir::Stmt visit(const ir::IfThenElse* branch) override {
    const ir::Stmt taken = mutate(branch->then_case), other = mutate(branch->else_case);
    const bool is_empty = taken.same_as(nothing_) && (!other.defined() || other.same_as(nothing_));
    if (is_empty && !mentions(branch->condition)) return nothing_;
    note_variables(branch->condition);
    return ir::IfThenElse::make(branch->condition, taken, other);
  }

  const std::string& func_;
  const ir::Stmt nothing_ = ir::Evaluate::make(0);
  std::unordered_set<std::string> used_;
};

/// Replaces each Realize that is not inside another.
ir::Stmt replace_realizes(const ir::Stmt& stmt, const std::function<ir::Stmt(const ir::Realize&)>& replace) {
  struct Replacer : ir::IRMutator {
    std::function<ir::Stmt(const ir::Realize&)> replace;
    using ir::IRMutator::visit;
    ir::Stmt visit(const ir::Realize* realize) override { return replace(*realize); }
  } replacer;
  replacer.replace = replace;
  return replacer.mutate(stmt);
}

ir::Stmt with_body(const ir::Realize& realize, const ir::Stmt& body) {
  return ir::Realize::make(realize.name, realize.types, realize.memory_type, realize.bounds, realize.condition, body);
}

/// Runs a pass on each Realize with its slice as its body, and puts the whole body back into what the pass returns.
ir::Stmt run_on_slices(const ir::Stmt& nest, const std::function<ir::Stmt(const ir::Stmt&)>& pass) {
  return replace_realizes(nest, [&](const ir::Realize& realize) {
    const ir::Stmt body = run_on_slices(realize.body, pass);
    bool is_kept = false;
    const ir::Stmt result = replace_realizes(pass(with_body(realize, Slicer(realize.name).mutate(realize.body))),
                                             [&](const ir::Realize& sized) {
                                               is_kept = true;
                                               return with_body(sized, body);
                                             });
    return is_kept ? result : body;
  });
}

/// Takes out the loops of the producers that sliding would leave alone, and leaves only the names of what they call.
class ProducerHider : public ir::IRMutator {
 public:
  explicit ProducerHider(const std::map<std::string, ir::Function>& env) : env_(env) {}

  ir::Stmt restore(const ir::Stmt& stmt) {
    is_restoring_ = true;
    return mutate(stmt);
  }

 private:
  using ir::IRMutator::visit;
  static constexpr const char* stub = "weft_hidden_producer";

  ir::Stmt visit(const ir::For* loop) override {
    // Sliding renames these.
    const ir::ScopedBinding<> var(renamed_, loop->name), min(renamed_, loop->name + ".loop_min"),
        extent(renamed_, loop->name + ".loop_extent");
    return ir::IRMutator::visit(loop);
  }

  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    const auto func = env_.find(node->name);
    if (is_restoring_ || !node->is_producer || func == env_.end() || !func->second.is_pure())
      return ir::IRMutator::visit(node);
    bool is_needed = ir::stmt_uses_vars(node->body, renamed_);
    for_each_node<ir::ProducerConsumer>(node->body, [&](const ir::ProducerConsumer*) { is_needed = true; });
    for_each_node<ir::Prefetch>(node->body, [&](const ir::Prefetch*) { is_needed = true; });
    if (is_needed) return ir::IRMutator::visit(node);
    std::vector<Expr> args = {static_cast<int>(bodies_.size())};
    std::set<std::string> called;
    for_each_node<ir::Call>(node->body, [&](const ir::Call* call) {
      if (call->call_type == ir::Call::Halide && called.insert(call->name).second)
        args.push_back(ir::Call::make(call->type, call->name, {}, ir::Call::Halide));
    });
    bodies_.push_back(node->body);
    return ir::ProducerConsumer::make_produce(
        node->name, ir::Evaluate::make(ir::Call::make(Halide::Int(32), stub, args, ir::Call::Extern)));
  }

  ir::Stmt visit(const ir::Evaluate* evaluate) override {
    const auto* call = evaluate->value.as<ir::Call>();
    return call && call->name == stub ? bodies_.at(*ir::as_const_int(call->args[0])) : evaluate;
  }

  const std::map<std::string, ir::Function>& env_;
  ir::Scope<> renamed_;
  std::vector<ir::Stmt> bodies_;
  bool is_restoring_ = false;
};

}  // namespace

ir::Stmt slide_windows(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env) {
  // A window in registers slides by rewriting its consumers' reads.
  const auto in_registers = [](const auto& entry) {
    return entry.second.schedule().memory_type() == Halide::MemoryType::Register;
  };
  if (std::ranges::any_of(env, in_registers)) return ir::sliding_window(nest, env);
  ProducerHider hider(env);
  return hider.restore(ir::sliding_window(hider.mutate(nest), env));
}

ir::Stmt infer_storage_bounds(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env,
                              const ir::FuncValueBounds& value_bounds) {
  const ir::Stmt sized = run_on_slices(
      nest, [&](const ir::Stmt& slice) { return ir::allocation_bounds_inference(slice, env, value_bounds); });
  // Halide's pass also ends by dropping what extern stages have declared to it.
  return Rewriter([](const Expr& expr) {
           return ir::Call::as_intrinsic(expr, {ir::Call::declare_box_touched}) ? Expr(0) : Expr();
         })
      .mutate(sized);
}

ir::Stmt fold_storage_bounds(const ir::Stmt& nest, const std::map<std::string, ir::Function>& env) {
  // For these Halide also adds checks or semaphores to the body, which must be kept.
  const auto changes_body = [](const auto& entry) {
    const ir::FuncSchedule& schedule = entry.second.schedule();
    return schedule.async() ||
           std::ranges::any_of(schedule.storage_dims(), &Expr::defined, &ir::StorageDim::fold_factor);
  };
  const auto fold = [&](const ir::Stmt& stmt) { return ir::storage_folding(stmt, env); };
  return std::ranges::any_of(env, changes_body) ? fold(nest) : run_on_slices(nest, fold);
}

}  // namespace weft
