#include "dsl/kernel/apply/guarded_variant.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "dsl/kernel/apply/sites.h"

namespace weft {
namespace {

/// Returns a loop's name, and the names of all the loops that `splits` derive from it.
std::set<std::string> parts_of(const std::string& loop, std::span<const ir::Split> splits) {
  std::set<std::string> parts = {loop};
  for (const ir::Split& split : splits) {
    if (!parts.contains(split.old_var)) continue;
    parts.insert(split.outer);
    if (split.split_type == ir::Split::SplitVar) parts.insert(split.inner);
  }
  return parts;
}

void guard_splits_of(const std::set<std::string>& parts, std::span<ir::Split> splits) {
  for (ir::Split& split : splits) {
    if (parts.contains(split.old_var)) split.tail = Halide::TailStrategy::GuardWithIf;
  }
}

/// Undoes a fuse. The inner loop takes over the fused loop's name and splits, and the outer loop goes around them all.
void unfuse(ir::StageSchedule& schedule, std::size_t index) {
  std::vector<ir::Split>& splits = schedule.splits();
  const ir::Split fuse = splits[index];
  const std::span later = std::span(splits).subspan(index + 1);
  const std::set<std::string> parts = parts_of(fuse.old_var, later);
  guard_splits_of(parts, later);
  // Halide cannot rename the inner loop of a predicated split.
  for (ir::Split& earlier : std::span(splits).first(index)) {
    if (earlier.inner == fuse.inner || earlier.inner == fuse.outer) earlier.tail = Halide::TailStrategy::GuardWithIf;
  }
  const auto renaming = [&](const std::string& from, const std::string& to) {
    return ir::Split{from, to, "", 1, fuse.exact, Halide::TailStrategy::RoundUp, ir::Split::RenameVar};
  };
  std::vector<ir::Dim>& loops = schedule.dims();
  const auto outermost =
      std::find_if(loops.rbegin(), loops.rend(), [&](const ir::Dim& loop) { return parts.contains(loop.var); });
  ir::Dim around = *outermost;
  around.var = fuse.outer + ".__unfused" + std::to_string(index);
  if (around.for_type != ir::ForType::Parallel) around.for_type = ir::ForType::Serial;
  loops.insert(outermost.base(), around);
  splits[index] = renaming(fuse.inner, fuse.old_var);
  splits.insert(splits.begin() + static_cast<std::ptrdiff_t>(index), renaming(fuse.outer, around.var));
}

/// Handles a split whose outer half is split again, with a piece reordered inside the inner half. A producer computed
/// between the two runs before the guard, on a region that may start past the edge. A factor of 1 prevents that.
void undo_inverted_split(ir::StageSchedule& schedule, std::size_t index, const std::set<std::string>& compute_sites) {
  ir::Split& split = schedule.splits()[index];
  if (split.tail != Halide::TailStrategy::GuardWithIf && split.tail != Halide::TailStrategy::Predicate) return;
  const std::span later = std::span(schedule.splits()).subspan(index + 1);
  const std::set<std::string> inner = parts_of(split.inner, later), outer = parts_of(split.outer, later);
  if (outer.size() == 1) return;
  bool in_inner = false;
  bool has_producer = false;
  for (const ir::Dim& loop : std::views::reverse(schedule.dims())) {
    if (has_producer && outer.contains(loop.var)) {
      split.factor = 1;
      return guard_splits_of(inner, later);
    }
    in_inner |= inner.contains(loop.var);
    has_producer |= in_inner && compute_sites.contains(leaf_name(loop.var));
  }
}

/// Returns the loops of a Func at which other Funcs are computed.
std::set<std::string> compute_sites_in(const ir::Function& func, const FuncGraph& graph) {
  std::set<std::string> compute_sites;
  for (const ir::Function& producer : graph.funcs) {
    const Halide::LoopLevel& level = producer.schedule().compute_level();
    if (level.is_inlined() || level.is_root() || level.func() != func.name()) continue;
    compute_sites.insert(leaf_name(level.var_name()));
  }
  return compute_sites;
}

void simplify_loops(ir::StageSchedule& schedule, const std::set<std::string>& compute_sites, bool may_reshape) {
  for (std::size_t i = schedule.splits().size(); i-- > 0;) {
    ir::Split& split = schedule.splits()[i];
    if (split.split_type == ir::Split::SplitVar && may_reshape) undo_inverted_split(schedule, i, compute_sites);
    // Halide leaves out the guard of a split by a literal 1, and with it the bound that the guard gives.
    if (split.split_type == ir::Split::SplitVar && ir::is_const_one(split.factor)) split.factor = ir::Add::make(1, 0);
    if (split.split_type == ir::Split::FuseVars && may_reshape) unfuse(schedule, i);
  }
}

/// Removes async and ring buffers. A sliding window is kept only if it spans one loop and the Func has no update.
void simplify_storage(ir::Function func, const Sites& around, bool on_cpu) {
  ir::FuncSchedule& schedule = func.schedule();
  schedule.async() = false;
  schedule.ring_buffer() = Expr();
  if (!may_slide(func) || (loops_in_window(func, around) <= 1 && !func.has_update_definition())) return;
  schedule.store_level() = schedule.compute_level();
  if (!on_cpu) schedule.hoist_storage_level() = schedule.compute_level();  // Halide cannot hoist a device's buffer.
  for (ir::StorageDim& dimension : schedule.storage_dims()) dimension.fold_factor = Expr();
}

}  // namespace

void simplify_guarded_variant(const ScheduledGraph& scheduled) {
  const bool on_cpu = scheduled.target.api() == Target::Api::cpu;
  const bool shares_loops =
      std::ranges::count(scheduled.origins.all(), "compute_with", &Origins::Origin::directive) > 0;
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (!on_cpu || func.has_extern_definition()) continue;
    const std::set<std::string> compute_sites = compute_sites_in(func, scheduled.graph);
    for (ir::Definition branch : definitions_of(func)) simplify_loops(branch.schedule(), compute_sites, !shares_loops);
  }
  const std::map<std::string, FuncPlacement> placements = placements_of(scheduled.graph);
  for (const ir::Function& func : scheduled.graph.funcs) {
    const Sites& around = placements.at(func.name()).around;
    // Inside a kernel, the level of a Func's storage also decides which threads share it.
    if (std::ranges::none_of(around, is_gpu_loop, &Site::type)) simplify_storage(func, around, on_cpu);
  }
}

}  // namespace weft
