#include "dsl/kernel/algorithm/schedule_lines.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/algorithm/names.h"

namespace weft {

std::string stage_text(const std::string& func, int stage) {
  return stage == 0 ? func : fmt::format("{}.update({})", func, stage - 1);
}

std::string new_loop_text(const ir::Function& func, int stage, const std::string& loop, const std::string& role) {
  std::set<std::string> taken;
  const ir::Definition definition = stages_of(func)[stage];
  for (const ir::Dim& dim : definition.schedule().dims()) taken.insert(leaf_name(dim.var));
  return claim_name(identifier(loop) + "_" + role, taken);
}

std::string gpu_line(const ir::Function& func, int stage) {
  const ir::Definition definition = stages_of(func)[stage];
  std::vector<std::string> loops, threads;
  std::string text = stage_text(func.name(), stage);
  if (stage == 0 && !func.schedule().compute_level().is_root()) text += ".compute_root()";
  for (const ir::Dim& dim : definition.schedule().dims()) {
    if (!dim.is_pure() || dim.var == Halide::Var::outermost().name()) continue;
    const std::string loop = spelling(dim.var, func);
    if (dim.for_type == ir::ForType::Parallel || dim.for_type == ir::ForType::Vectorized)
      text += fmt::format(".serial({})", loop);
    if (loops.size() == 2 || dim.for_type == ir::ForType::Vectorized || dim.for_type == ir::ForType::Unrolled) continue;
    loops.push_back(loop);
    threads.push_back(new_loop_text(func, stage, loop, "thread"));
  }
  if (loops.empty()) return text + ".gpu_single_thread();";
  return fmt::format("{}.gpu_tile({}, {}, {});", text, fmt::join(loops, ", "), fmt::join(threads, ", "),
                     loops.size() == 1 ? "256" : "32, 8");
}

std::string gpu_lines(const ir::Function& func) {
  std::vector<std::string> lines;
  const std::vector<ir::Definition> stages = stages_of(func);
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    if (std::ranges::count(stages[stage].schedule().dims(), ir::ForType::GPUBlock, &ir::Dim::for_type) == 0)
      lines.push_back(gpu_line(func, stage));
  }
  return lines.empty() ? func.name() + ".compute_root();" : fmt::to_string(fmt::join(lines, " "));
}

}  // namespace weft
