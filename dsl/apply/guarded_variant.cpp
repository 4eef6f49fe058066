#include "dsl/apply/guarded_variant.h"

#include <algorithm>
#include <span>

#include "dsl/apply/sites.h"

namespace weft {
namespace {

/// Leaves the fused loop's name and splits to its inner half, with the outer half in a loop of its own around them.
void unfuse(ir::StageSchedule& schedule, std::size_t index) {
  std::vector<ir::Split>& splits = schedule.splits();
  const ir::Split fuse = splits[index];
  std::set<std::string> parts = {fuse.old_var};
  for (ir::Split& later : std::span(splits).subspan(index + 1)) {
    if (!parts.contains(later.old_var)) continue;
    parts.insert({later.outer, later.inner});
    later.tail = Halide::TailStrategy::GuardWithIf;
  }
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

void simplify_loops(ir::StageSchedule& schedule, bool may_unfuse) {
  for (std::size_t i = schedule.splits().size(); i-- > 0;) {
    ir::Split& split = schedule.splits()[i];
    // Halide leaves out the guard of a split by a literal 1, and with it the bound that the guard gives.
    if (split.split_type == ir::Split::SplitVar && ir::is_const_one(split.factor)) split.factor = ir::Add::make(1, 0);
    if (split.split_type == ir::Split::FuseVars && may_unfuse) unfuse(schedule, i);
  }
}

/// Keeps only a window over one loop, of a Func with no update.
void simplify_storage(ir::Function func, const Sites& around) {
  ir::FuncSchedule& schedule = func.schedule();
  schedule.async() = false;
  schedule.ring_buffer() = Expr();
  if (!may_slide(func) || (loops_in_window(func, around) <= 1 && !func.has_update_definition())) return;
  schedule.store_level() = schedule.compute_level();
  for (ir::StorageDim& dimension : schedule.storage_dims()) dimension.fold_factor = Expr();
}

}  // namespace

void simplify_guarded_variant(const ScheduledGraph& scheduled) {
  if (scheduled.target.api() != Target::Api::cpu) return;
  const bool shares_loops =
      std::ranges::count(scheduled.origins.all(), "compute_with", &Origins::Origin::directive) > 0;
  for (const ir::Function& func : scheduled.graph.funcs) {
    if (func.has_extern_definition()) continue;
    for (const ir::Definition& stage : stages_of(func)) {
      for (ir::Definition branch : branches_of(stage)) simplify_loops(branch.schedule(), !shares_loops);
    }
  }
  const std::map<std::string, Placement> placements = placements_of(scheduled.graph);
  for (const ir::Function& func : scheduled.graph.funcs) simplify_storage(func, placements.at(func.name()).around);
}

}  // namespace weft
