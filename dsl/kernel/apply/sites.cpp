#include "dsl/kernel/apply/sites.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

namespace weft {

bool Site::matches(const Halide::LoopLevel& level) const {
  return !level.is_root() && !level.is_inlined() && level.func() == func && leaf_name(level.var_name()) == var;
}

Sites sites_in(const ir::Function& func, const ir::Definition& definition, const Sites& around) {
  Sites sites = around;
  const std::vector<ir::Dim>& loops = definition.schedule().dims();
  for (const ir::Dim& loop : std::views::reverse(loops)) {
    sites.push_back({func.name(), leaf_name(loop.var), loop.for_type});
  }
  return sites;
}

std::map<std::string, FuncPlacement> placements_of(const FuncGraph& graph) {
  std::map<std::string, FuncPlacement> placements;
  const auto add_use = [&](const ir::Function& callee, const Sites& sites) {
    const auto [entry, first] = placements.try_emplace(callee.name(), FuncPlacement{sites, {}});
    std::erase_if(entry->second.around_uses, [&](const Site& site) {
      return std::ranges::none_of(sites, [&](const Site& s) { return s.func == site.func && s.var == site.var; });
    });
  };
  for (auto consumer = graph.funcs.rbegin(); consumer != graph.funcs.rend(); ++consumer) {
    const ir::Function& func = *consumer;
    FuncPlacement& placement = placements[func.name()];
    const Halide::LoopLevel& level = func.schedule().compute_level();
    placement.around = level.is_root() ? Sites() : placement.around_uses;
    const auto site = std::ranges::find_if(placement.around, [&](const Site& s) { return s.matches(level); });
    if (site != placement.around.end()) placement.around.erase(site + 1, placement.around.end());

    const Sites around = placement.around;
    if (is_inlined(func, graph) || func.has_extern_definition()) {
      for (const ir::Function& callee : callees(func)) add_use(callee, around);
      continue;
    }
    for (const ir::Definition& branch : definitions_of(func)) {
      for (const ir::Function& callee : callees(branch, func.name())) add_use(callee, sites_in(func, branch, around));
    }
  }
  return placements;
}

bool may_slide(const ir::Function& func) {
  const ir::FuncSchedule& schedule = func.schedule();
  return !schedule.store_level().is_inlined() && schedule.store_level() != schedule.compute_level();
}

int loops_in_window(const ir::Function& func, const Sites& around) {
  int loops = 0;
  for (auto site = around.rbegin(); site != around.rend() && !site->matches(func.schedule().store_level()); ++site) {
    loops += site->var == Halide::Var::outermost().name() ? 0 : 1;
  }
  return loops;
}

const ir::Function* short_lived_producer(const ir::Function& func, const FuncGraph& graph) {
  const std::map<std::string, FuncPlacement> placements = placements_of(graph);
  const auto storage_depth = [&](const ir::Function& f) {
    const Sites& around = placements.at(f.name()).around;
    if (!may_slide(f)) return std::ssize(around);
    const auto holds = [&](const Site& site) { return site.matches(f.schedule().store_level()); };
    return around.rend() - std::ranges::find_if(std::views::reverse(around), holds);
  };
  std::vector<ir::Function> pending = callees(func);
  for (std::set<std::string> seen; !pending.empty();) {
    const ir::Function* producer = graph.find(pending.back().name());
    pending.pop_back();
    if (!seen.insert(producer->name()).second) continue;
    const bool is_inside = std::ranges::count(placements.at(producer->name()).around, func.name(), &Site::func) > 0;
    const bool rolls = may_slide(*producer) && producer->schedule().memory_type() == Halide::MemoryType::Register;
    if (is_inlined(*producer, graph) || is_inside) {
      std::ranges::copy(callees(*producer), back_inserter(pending));
    } else if (rolls || storage_depth(*producer) > storage_depth(func)) {
      return producer;
    }
  }
  return nullptr;
}

bool is_in_block_registers(const ir::Function& func, const FuncGraph& graph) {
  const Halide::MemoryType memory = func.schedule().memory_type();
  if (memory != Halide::MemoryType::Stack && memory != Halide::MemoryType::Register) return false;
  const auto has = [](const Sites& sites, ir::ForType type) {
    return std::ranges::count(sites, type, &Site::type) > 0;
  };
  // Start from the Func that owns the store level, since under compute_with a Func's uses have no loop in common.
  const Halide::LoopLevel& level = func.schedule().store_level();
  const ir::Function* owner = level.is_root() || level.is_inlined() ? nullptr : graph.find(level.func());
  if (!owner) return false;
  Sites around;
  for (const ir::Definition& stage : stages_of(*owner)) {
    for (const ir::Definition& branch : branches_of(stage)) {
      const Sites sites = sites_in(*owner, branch, placements_of(graph).at(owner->name()).around);
      const auto site = std::ranges::find_if(sites, [&](const Site& s) { return s.matches(level); });
      if (site != sites.end()) around.assign(sites.begin(), site + 1);
    }
  }
  // Under gpu_lanes, Halide shares registers between the threads with warp shuffles.
  return has(around, ir::ForType::GPUBlock) && !has(around, ir::ForType::GPUThread) &&
         !has(sites_in(func, func.definition(), around), ir::ForType::GPULane);
}

std::vector<std::pair<ir::Function, int>> stages_on_host(const FuncGraph& graph) {
  const std::map<std::string, FuncPlacement> placements = placements_of(graph);
  std::vector<std::pair<ir::Function, int>> found;
  for (const ir::Function& func : graph.funcs) {
    if (is_inlined(func, graph)) continue;
    const auto is_on_host = [&](const ir::Definition& branch) {
      const Sites sites = sites_in(func, branch, placements.at(func.name()).around);
      const bool has_fallback =
          branch.specializations().empty() || branch.specializations().back().failure_message.empty();
      return has_fallback && std::ranges::none_of(sites, is_gpu_loop, &Site::type);
    };
    const std::vector<ir::Definition> stages = stages_of(func);
    for (int i = 0; i < std::ssize(stages); ++i) {
      if (std::ranges::all_of(stages[i].values(), ir::is_undef)) continue;
      if (std::ranges::any_of(branches_of(stages[i]), is_on_host)) found.emplace_back(func, i);
    }
  }
  return found;
}

}  // namespace weft
