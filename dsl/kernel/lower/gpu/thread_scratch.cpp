#include "dsl/kernel/lower/gpu/thread_scratch.h"

#include <fmt/format.h>

#include <ranges>

#include "dsl/kernel/lower/checks/check_resources.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

Expr variable(const std::string& name) { return ir::Variable::make(Halide::Int(32), name); }

class Spiller : public ir::IRMutator {
 public:
  explicit Spiller(const ScheduledGraph& scheduled) : scheduled_(scheduled) {}

 private:
  using ir::IRMutator::visit;

  struct Spill {
    Halide::Type type;
    Expr size;         ///< The most elements that any thread needs.
    ir::Stmt measure;  ///< If defined, the loops on the host that store that number where `size` loads it.
  };

  Expr expanded(Expr expr) const {
    for (const auto& [name, value] : std::views::reverse(lets_)) {
      if (ir::expr_uses_var(expr, name)) expr = ir::Let::make(name, value, expr);
    }
    return ir::simplify(ir::substitute_in_all_lets(ir::remove_likelies(expr)));
  }

  /// Interval arithmetic could give a size that grows with the grid, so the host walks the loops that are not
  /// monotonic.
  Spill largest(const ir::Allocate* allocate) const {
    Expr size = 1;
    for (const Expr& extent : allocate->extents) size *= extent;
    size = expanded(size + allocate->padding);
    bool follows_data = false;
    for_each_node<ir::Load>(size, [&](const ir::Load*) { follows_data = true; });
    if (follows_data || scheduled_.tails == Tails::guarded) {
      const std::string func = allocate->name.substr(0, allocate->name.find('.'));
      refuse(scheduled_.origins.nearest(func, {"compute_at", "store_at"}),
             fmt::format("the storage of {} in each GPU thread has no bound that the host can find", func),
             "compute it at a loop further in, or bound it with bound_extent");
    }
    const std::string counter = allocate->name + measured_shared_size;
    const Expr so_far = ir::Load::make(Halide::Int(32), counter, 0, {}, {}, ir::const_true(), {});
    const auto store = [&](const Expr& value) { return ir::Store::make(counter, value, 0, {}, ir::const_true(), {}); };
    ir::Stmt walk;
    for (const ir::For* loop : std::views::reverse(loops_)) {
      if (!walk.defined()) {
        const ir::Monotonic trend = ir::is_monotonic(size, loop->name);
        if (trend != ir::Monotonic::Unknown) {
          const Expr end = trend == ir::Monotonic::Increasing ? loop->min + loop->extent - 1 : loop->min;
          size = ir::simplify(ir::substitute(loop->name, expanded(end), size));
          continue;
        }
        walk = store(Halide::max(so_far, size));
      }
      if (!ir::stmt_uses_var(walk, loop->name)) continue;
      walk = ir::For::make(loop->name, expanded(loop->min), expanded(loop->extent), ir::ForType::Serial,
                           Halide::Partition::Never, Halide::DeviceAPI::None, walk);
    }
    if (!walk.defined()) return {allocate->type, Halide::max(size, 1), {}};
    return {allocate->type, so_far, ir::Block::make(store(1), walk)};
  }

  ir::Stmt visit(const ir::Allocate* allocate) override {
    const bool is_private = !loops_.empty() && allocate->memory_type == Halide::MemoryType::Stack;
    if (!is_private || std::ranges::all_of(allocate->extents, [](const Expr& e) { return ir::is_const(e); }))
      return ir::IRMutator::visit(allocate);
    spills_[allocate->name] = largest(allocate);
    return mutate(allocate->body);
  }

  /// Where this thread's element is in the buffer.
  Expr place(const std::string& name, const Expr& index) {
    Expr block = 0, thread = 0;
    blocks_ = threads_ = 1;
    for (const ir::For* loop : loops_) {
      if (!is_gpu_loop(loop->for_type)) continue;
      const bool is_block = loop->for_type == ir::ForType::GPUBlock;
      Expr& number = is_block ? block : thread;
      number = number * loop->extent + variable(loop->name);
      (is_block ? blocks_ : threads_) *= loop->extent;
    }
    return ir::simplify((block * variable(name + ".size") + mutate(index)) * threads_ + thread);
  }

  Expr visit(const ir::Load* load) override {
    if (!spills_.contains(load->name)) return ir::IRMutator::visit(load);
    return ir::Load::make(load->type, load->name, place(load->name, load->index), {}, {}, mutate(load->predicate), {});
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (!spills_.contains(store->name)) return ir::IRMutator::visit(store);
    return ir::Store::make(store->name, mutate(store->value), place(store->name, store->index), {},
                           mutate(store->predicate), {});
  }

  ir::Stmt visit(const ir::Free* free) override { return spills_.contains(free->name) ? ir::Evaluate::make(0) : free; }

  ir::Stmt visit(const ir::LetStmt* let) override {
    if (loops_.empty()) return ir::IRMutator::visit(let);
    lets_.emplace_back(let->name, let->value);
    ir::Stmt result = ir::IRMutator::visit(let);
    lets_.pop_back();
    return result;
  }

  ir::Stmt visit(const ir::For* loop) override {
    if (loops_.empty() && !is_gpu_loop(loop->for_type)) return ir::IRMutator::visit(loop);
    loops_.push_back(loop);
    ir::Stmt result = ir::IRMutator::visit(loop);
    loops_.pop_back();
    if (!loops_.empty()) return result;
    for (const auto& [name, spill] : std::exchange(spills_, {})) result = allocated(name, spill, loop, result);
    return result;
  }

  /// The buffer has the form of Halide's own, which `block_scratch_extents` knows.
  ir::Stmt allocated(const std::string& name, const Spill& spill, const ir::For* kernel, ir::Stmt body) const {
    const Expr part = variable(name + ".size") * threads_;
    const ir::BufferBuilder builder{.type = spill.type,
                                    .dimensions = 2,
                                    .mins = {0, 0},
                                    .extents = {part, Halide::max(blocks_, 1)},
                                    .strides = {1, part}};
    const Expr buffer = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), name + ".buffer");
    const Expr allocation =
        ir::Call::make(Halide::Int(32), "halide_device_malloc",
                       {buffer, ir::make_device_interface_call(kernel->device_api)}, ir::Call::Extern);
    const Expr code = variable(name + ".code");
    body = ir::LetStmt::make(name + ".code", allocation, ir::Block::make(ir::AssertStmt::make(code == 0, code), body));
    body = ir::Allocate::make(name + ".buffer", spill.type, Halide::MemoryType::Auto, {}, ir::const_true(), body,
                              builder.build(), "halide_device_free_as_destructor");
    body = ir::LetStmt::make(name + ".size", spill.size, body);
    if (!spill.measure.defined()) return body;
    return ir::Allocate::make(name + measured_shared_size, Halide::Int(32), Halide::MemoryType::Stack, {1},
                              ir::const_true(), ir::Block::make(spill.measure, body));
  }

  const ScheduledGraph& scheduled_;
  std::vector<const ir::For*> loops_;  ///< These and the lets are those inside the kernel.
  std::vector<std::pair<std::string, Expr>> lets_;
  std::map<std::string, Spill> spills_;
  Expr blocks_ = 1, threads_ = 1;
};

}  // namespace

ir::Stmt spill_thread_storage(const ir::Stmt& stmt, const ScheduledGraph& scheduled) {
  return Spiller(scheduled).mutate(stmt);
}

}  // namespace weft
