#include "dsl/kernel/lower/workarounds/check_ring_buffers.h"

#include <fmt/format.h>

#include <ranges>

#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

/// Halide lets an async producer run one step ahead, whatever the ring's size, and picks each step's slot from the
/// loop counters. Two steps in a row must therefore never share a slot. A step also finds its slot by its own size, so
/// slots of different sizes overlap.
class RingChecker : public ir::IRVisitor {
 public:
  RingChecker(const ir::Function& func, const Span& span) : func_(func), span_(span) {}

 private:
  using ir::IRVisitor::visit;

  void visit(const ir::HoistedStorage* storage) override {
    const ir::ScopedValue<bool> inside(inside_, inside_ || storage->name == func_.name());
    storage->body.accept(this);
  }

  void visit(const ir::For* loop) override {
    const ir::ScopedValue<int> loops(loops_, loops_ + (inside_ ? 1 : 0));
    const bool uneven = loops_ > 1 && (!ir::is_const_zero(loop->min) || varies(loop->extent));
    const ir::ScopedValue<bool> skips(skips_, skips_ || uneven);
    const ir::ScopedBinding<> counter(inside_, counters_, loop->name);
    loop->body.accept(this);
  }

  void visit(const ir::LetStmt* let) override {
    const bool inside = inside_;
    if (inside) lets_.push_back(let);
    let->body.accept(this);
    if (inside) lets_.pop_back();
  }

  void visit(const ir::IfThenElse* guard) override {
    const ir::ScopedValue<bool> skips(skips_, skips_ || loops_ > 1);
    ir::IRVisitor::visit(guard);
  }

  void visit(const ir::Realize* storage) override {
    if (storage->name != func_.name()) return storage->body.accept(this);
    if (skips_) {
      refuse(span_, fmt::format("the loops around {} skip slots of its ring buffer, which is a race", func_.name()),
             "hoist its storage out of one loop only");
    }
    for (std::size_t i = 0; i < storage->bounds.size(); ++i) {
      if (!varies(storage->bounds[i].extent)) continue;
      refuse(span_,
             fmt::format("the extent of {} in {} changes from step to step, so the slots of its ring buffer overlap",
                         func_.name(), func_.args()[i]),
             "compute it at a loop whose steps all need the same amount, or leave ring_buffer out");
    }
  }

  /// Whether a value may differ between steps of the loops since the hoisted storage.
  bool varies(Expr value) const {
    for (const ir::LetStmt* let : std::views::reverse(lets_)) {
      if (ir::expr_uses_var(value, let->name)) value = ir::simplify(ir::substitute(let->name, let->value, value));
    }
    return ir::expr_uses_vars(value, counters_);
  }

  const ir::Function& func_;
  const Span& span_;
  bool inside_ = false;
  int loops_ = 0;  ///< The number of loops entered since the hoisted storage.
  bool skips_ = false;
  ir::Scope<> counters_;
  std::vector<const ir::LetStmt*> lets_;
};

}  // namespace

void check_ring_buffers(const ir::Stmt& nest, const ScheduledGraph& scheduled) {
  for (const ir::Function& func : scheduled.graph.funcs) {
    const ir::FuncSchedule& schedule = func.schedule();
    if (!schedule.async() || !schedule.ring_buffer().defined()) continue;
    const Span span = scheduled.origins.nearest(func.name(), {"ring_buffer"});
    if (!ir::can_prove(schedule.ring_buffer() >= 2)) {
      refuse(span, fmt::format("{} is async, so its ring buffer needs at least 2 slots", func.name()),
             "use ring_buffer(2)");
    }
    if (schedule.store_level() != schedule.compute_level()) {
      refuse(span,
             fmt::format("{} is stored outside the loop that computes it, so an async ring buffer would deadlock",
                         func.name()),
             "store it where it is computed, or leave ring_buffer out");
    }
    RingChecker checker(func, span);
    nest.accept(&checker);
  }
}

}  // namespace weft
