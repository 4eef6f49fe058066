#include "dsl/kernel/apply/plain_variant.h"

#include <algorithm>

#include "dsl/kernel/algorithm/unbounded_funcs.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/tensor_core/placeholder.h"

namespace weft {
namespace {

enum class Loops { serial, host, gpu };

bool has_gpu_loop(const Sites& sites) { return std::ranges::any_of(sites, is_gpu_loop, &Site::type); }

/// Gives a stage new loops. Its reduction keeps the order in which it was written.
void rebuild_loops(const ir::Function& func, ir::Definition stage, int index, Loops kind) {
  const auto loop = [](const std::string& var, ir::DimType type = ir::DimType::PureVar) {
    return ir::Dim{var, ir::ForType::Serial, Halide::DeviceAPI::None, type, Halide::Partition::Auto};
  };
  ir::StageSchedule schedule;
  schedule.rvars() = stage.schedule().rvars();
  schedule.touched() = kind != Loops::serial || func.has_update_definition();
  std::vector<ir::Dim>& loops = schedule.dims();
  for (const ir::ReductionVariable& rvar : schedule.rvars()) loops.push_back(loop(rvar.var, ir::DimType::ImpureRVar));
  std::vector<Halide::Var> vars;
  for (int d = 0; d < func.dimensions(); ++d) {
    const auto* variable = stage.args()[d].as<ir::Variable>();
    if (!variable || variable->name != func.args()[d] || variable->param.defined()) continue;
    // The host's vectors are innermost, and so are the Vars for which a grid has no dimension.
    const bool is_inner = kind == Loops::host ? vars.empty() : kind == Loops::gpu && vars.size() >= 3;
    loops.insert(is_inner ? loops.begin() : loops.end(), loop(variable->name));
    vars.emplace_back(variable->name);
  }
  loops.push_back(loop(Halide::Var::outermost().name()));
  stage.schedule() = schedule;
  stage.specializations().clear();

  Halide::Stage handle(func, stage, index);
  const auto guard = Halide::TailStrategy::GuardWithIf;
  if (kind == Loops::host) {
    if (!vars.empty()) handle.vectorize(vars[0], 8, guard);
    if (vars.size() > 1) handle.parallel(vars[1], 8, guard);
  } else if (kind == Loops::gpu && vars.empty()) {
    handle.gpu_single_thread();
  } else if (kind == Loops::gpu) {
    handle.gpu_tile(vars[0], Halide::Var("_thread"), 64, guard);
    for (std::size_t d = 1; d < std::min<std::size_t>(vars.size(), 3); ++d) handle.gpu_blocks(vars[d]);
  }
}

void move_to(ir::Function func, Halide::LoopLevel level) {
  ir::FuncSchedule& schedule = func.schedule();
  schedule.async() = false;
  schedule.ring_buffer() = Expr();
  if (schedule.compute_level().is_root()) return;
  schedule.compute_level() = schedule.store_level() = schedule.hoist_storage_level() = level.lock();
  // These were meant for a tile.
  schedule.memory_type() = Halide::MemoryType::Auto;
  schedule.memoized() = false;
  schedule.bounds().clear();
  for (ir::StorageDim& dimension : schedule.storage_dims()) dimension.bound = dimension.fold_factor = Expr();
}

}  // namespace

void make_plain(ScheduledGraph& scheduled) {
  FuncGraph& graph = scheduled.graph;
  const std::map<std::string, FuncPlacement> placements = placements_of(graph);
  const std::set<std::string> unbounded = unbounded_funcs(graph);
  for (const ir::Function& func : graph.funcs) {
    if (is_inlined(func, graph) || tensor_core::kernel_storing(scheduled.matrix_kernels, func.name())) continue;
    const Sites& around = placements.at(func.name()).around;
    const Halide::LoopLevel level = func.schedule().compute_level();
    const bool only_stages = has_gpu_loop(around) && func.is_wrapper();
    const bool stays_inside =
        !level.is_root() && (level.is_inlined() || only_stages || unbounded.contains(func.name()));
    move_to(func, stays_inside ? Halide::LoopLevel::inlined() : Halide::LoopLevel::root());
    if (func.has_extern_definition()) continue;
    int index = 0;
    for (const ir::Definition& stage : stages_of(func)) {
      const bool on_gpu = std::ranges::any_of(branches_of(stage), [&](const ir::Definition& branch) {
        return has_gpu_loop(sites_in(func, branch, around));
      });
      const Loops on_host = std::ranges::all_of(stage.values(), ir::is_undef) ? Loops::serial : Loops::host;
      rebuild_loops(func, stage, index++, stays_inside ? Loops::serial : on_gpu ? Loops::gpu : on_host);
    }
  }
  graph.funcs = reachable_funcs(graph.outputs);
  scheduled.origins = {};
  scheduled.streamed.clear();
  scheduled.windows.clear();
}

}  // namespace weft
