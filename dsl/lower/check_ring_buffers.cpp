#include "dsl/lower/check_ring_buffers.h"

#include <fmt/format.h>

#include "dsl/schedule/diagnostic.h"

namespace weft {
namespace {

/// Halide lets an async producer run one step ahead, whatever the ring's size, and picks each step's slot from the
/// loop counters. Two steps in a row must therefore never share a slot.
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
    const ir::ScopedValue<bool> skips(skips_, skips_ || (loops_ > 1 && !ir::is_const_zero(loop->min)));
    loop->body.accept(this);
  }

  void visit(const ir::IfThenElse* guard) override {
    const ir::ScopedValue<bool> skips(skips_, skips_ || loops_ > 1);
    ir::IRVisitor::visit(guard);
  }

  void visit(const ir::Realize* storage) override {
    if (storage->name == func_.name() && skips_) {
      refuse(span_, fmt::format("the loops around {} skip slots of its ring buffer, which is a race", func_.name()),
             "hoist its storage out of one loop only");
    }
    storage->body.accept(this);
  }

  const ir::Function& func_;
  const Span& span_;
  bool inside_ = false;
  int loops_ = 0;  ///< Since the hoisted storage.
  bool skips_ = false;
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
