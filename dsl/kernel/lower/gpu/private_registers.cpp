#include "dsl/kernel/lower/gpu/private_registers.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/apply/sites.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

/// Numbers the elements of one allocation that a thread touches, all of which must lie a constant distance apart.
class Renumberer : public ir::IRMutator {
 public:
  struct Shared {};

  explicit Renumberer(std::string name) : name_(std::move(name)) {}

  int elements() const { return static_cast<int>(slots_.size()); }

  /// Throws Shared if two threads touch one element.
  void check_apart() const {
    std::vector<Expr> bases = {base_};
    for (const auto& [thread, extent] : threads_) {
      std::vector<Expr> more;
      for (const Expr& base : bases) {
        for (int id = 0; id < extent; ++id) more.push_back(ir::substitute(thread, id, base));
      }
      if (more.size() > limits::gpu_threads) throw Shared();
      bases = std::move(more);
    }
    std::set<std::int64_t> touched;
    for (const Expr& base : bases) {
      const std::int64_t start = distance(base, bases.front());
      for (const auto& [offset, slot] : slots_) {
        if (!touched.insert(start + offset).second) throw Shared();
      }
    }
  }

 private:
  using ir::IRMutator::visit;

  static std::int64_t distance(const Expr& index, const Expr& base) {
    const auto apart = ir::as_const_int(ir::simplify(index - base));
    if (!apart) throw Shared();
    return *apart;
  }

  Expr slot_of(Expr index) {
    if (index.type().is_vector()) {
      std::vector<Expr> lanes(index.type().lanes());
      for (int lane = 0; lane < std::ssize(lanes); ++lane) lanes[lane] = slot_of(ir::extract_lane(index, lane));
      return ir::simplify(ir::Shuffle::make_concat(lanes));
    }
    for (const auto& [name, value] : std::views::reverse(lets_)) index = ir::substitute(name, value, index);
    index = ir::simplify(index);
    if (!base_.defined()) base_ = index;
    // An index that depends on a serial loop is not one fixed element, even if its distance from the base is constant.
    if (ir::expr_uses_vars(index, loops_) || !ir::is_pure(index)) throw Shared();
    return slots_.try_emplace(distance(index, base_), elements()).first->second;
  }

  template <class Let>
  auto visit_let(const Let* let) -> decltype(let->body) {
    const Expr value = mutate(let->value);
    lets_.emplace_back(let->name, let->value);
    const auto body = mutate(let->body);
    lets_.pop_back();
    return Let::make(let->name, value, body);
  }
  Expr visit(const ir::Let* let) override { return visit_let(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return visit_let(let); }

  ir::Stmt visit(const ir::For* loop) override {
    const bool of_threads = loop->for_type == ir::ForType::GPUThread;
    if (of_threads) threads_[loop->name] = distance(loop->extent, 0);
    const ir::ScopedBinding<> inside(!of_threads, loops_, loop->name);
    return ir::IRMutator::visit(loop);
  }

  Expr visit(const ir::Load* load) override {
    if (load->name != name_) return ir::IRMutator::visit(load);
    return ir::Load::make(load->type, name_, slot_of(load->index), {}, {}, mutate(load->predicate), {});
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (store->name != name_) return ir::IRMutator::visit(store);
    return ir::Store::make(name_, mutate(store->value), slot_of(store->index), {}, mutate(store->predicate), {});
  }

  std::string name_;
  std::vector<std::pair<std::string, Expr>> lets_;
  ir::Scope<> loops_;
  std::map<std::string, std::int64_t> threads_;
  Expr base_;
  std::map<std::int64_t, int> slots_;  ///< By distance from the base.
};

class Privatiser : public ir::IRMutator {
 public:
  Privatiser(const ScheduledGraph& scheduled, const std::set<std::string>& funcs)
      : scheduled_(scheduled), funcs_(funcs) {}

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::Allocate* allocate) override {
    const std::string func = allocate->name.substr(0, allocate->name.find('.'));
    if (!funcs_.contains(func)) return ir::IRMutator::visit(allocate);
    try {
      Renumberer renumberer(allocate->name);
      ir::Stmt body = renumberer.mutate(mutate(allocate->body));
      if (renumberer.elements() == 0) return body;
      renumberer.check_apart();
      return ir::Allocate::make(allocate->name, allocate->type, allocate->memory_type, {renumberer.elements()},
                                allocate->condition, body);
    } catch (const Renumberer::Shared&) {
      refuse(scheduled_.origins.nearest(func, {"store_in"}),
             fmt::format("{} is stored for a whole GPU block, in memory that is private to each thread", func),
             "give each thread the same unrolled tile in every stage and consumer, and fix the sizes with "
             "bound_storage; or use store_in(GPUShared)");
    }
  }

  const ScheduledGraph& scheduled_;
  const std::set<std::string>& funcs_;
};

}  // namespace

ir::Stmt privatise_registers(const ir::Stmt& lowered, const ScheduledGraph& scheduled) {
  if (scheduled.target.api() == Target::Api::cpu) return lowered;
  for (ir::Function func : scheduled.graph.funcs) func.lock_loop_levels();
  std::set<std::string> funcs;
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (is_in_block_registers(func, scheduled.graph)) funcs.insert(func.name());
  }
  return funcs.empty() ? lowered : Privatiser(scheduled, funcs).mutate(lowered);
}

}  // namespace weft
