#include "dsl/kernel/lower/workarounds/bound_thread_storage.h"

#include <algorithm>
#include <ranges>

#include "dsl/kernel/lower/loop_nest.h"

namespace weft {
namespace {

class ThreadStorage : public ir::IRVisitor {
 public:
  /// The range of each extent over all threads, by Func and dimension.
  std::map<std::pair<std::string, std::size_t>, ir::ConstantInterval> extents;

 private:
  using ir::IRVisitor::visit;

  void visit(const ir::LetStmt* let) override {
    lets_.emplace_back(let->name, let->value);
    let->body.accept(this);
    lets_.pop_back();
  }

  void visit(const ir::For* loop) override {
    const bool is_thread = loop->for_type == ir::ForType::GPUThread || loop->for_type == ir::ForType::GPULane;
    const ir::ScopedValue<bool> in_thread(in_thread_, in_thread_ || is_thread);
    loop->body.accept(this);
  }

  void visit(const ir::Realize* realize) override {
    for (std::size_t d = 0; in_thread_ && d < realize->bounds.size(); ++d) {
      Expr extent = realize->bounds[d].extent;
      for (const auto& [name, value] : std::views::reverse(lets_)) {
        if (ir::expr_uses_var(extent, name)) extent = ir::Let::make(name, value, extent);
      }
      extent = ir::simplify(
          ir::bound_correlated_differences(ir::simplify(ir::substitute_in_all_lets(ir::remove_likelies(extent)))));
      const ir::ConstantInterval bounds = ir::constant_integer_bounds(extent);
      extents.try_emplace({realize->name, d}, bounds).first->second.include(bounds);
    }
    realize->body.accept(this);
  }

  std::vector<std::pair<std::string, Expr>> lets_;
  bool in_thread_ = false;
};

bool is_bounded(const ir::ConstantInterval& extent) {
  return extent.max_defined && extent.max > 0 && extent.max <= 1 << 16;
}

ir::StorageDim& stored_dimension(ir::Function func, std::size_t d) {
  return *std::ranges::find(func.schedule().storage_dims(), func.args()[d], &ir::StorageDim::var);
}

bool is_spilled(const ir::Function& func, std::size_t d, const ir::ConstantInterval& extent) {
  const Halide::MemoryType memory = func.schedule().memory_type();
  if (memory == Halide::MemoryType::GPUShared || memory == Halide::MemoryType::Register) return false;
  const Expr& bound = stored_dimension(func, d).bound;
  return !(bound.defined() ? ir::is_const(bound) : is_bounded(extent));
}

}  // namespace

std::set<std::string> spilled_funcs(const ir::Stmt& nest, const FuncGraph& graph) {
  std::set<std::string> spilled;
  ThreadStorage storage;
  nest.accept(&storage);
  for (const auto& [dimension, extent] : storage.extents) {
    if (is_spilled(*graph.find(dimension.first), dimension.second, extent)) spilled.insert(dimension.first);
  }
  return spilled;
}

StorageBounds bound_thread_storage(const ScheduledGraph& scheduled) {
  StorageBounds proven;
  ThreadStorage storage;
  lower_loop_nest(scheduled).accept(&storage);
  for (const auto& [dimension, extent] : storage.extents) {
    ir::Function func = *scheduled.graph.find(dimension.first);
    if (is_spilled(func, dimension.second, extent)) func.schedule().memory_type() = Halide::MemoryType::Stack;
    ir::StorageDim& stored = stored_dimension(func, dimension.second);
    if (!is_bounded(extent) || extent.is_single_point() || stored.bound.defined()) continue;
    stored.bound = static_cast<int>(extent.max);
    proven.emplace(func.name(), stored.var);
  }
  return proven;
}

}  // namespace weft
