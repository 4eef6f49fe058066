#include "dsl/tools/check/host_stages.h"

#include "dsl/kernel/algorithm/schedule_lines.h"
#include "dsl/kernel/apply/sites.h"
#include "dsl/kernel/compile/compile_job.h"

namespace weft {

WEFT_WIRE_FIELDS(HostStage, stage, remedy)

namespace {

std::vector<HostStage> list_host_stages(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  const FuncGraph graph = apply_schedule(algorithm, schedule, target).graph;
  std::vector<HostStage> stages;
  for (const ir::Function& func : graph.funcs) {
    if (func.has_extern_definition()) stages.push_back({func.name(), ""});
  }
  for (const auto& [func, index] : stages_on_host(graph))
    stages.push_back({stage_text(func.name(), index), gpu_line(func, index)});
  return stages;
}

}  // namespace

std::vector<HostStage> find_host_stages(const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  if (target.api() == Target::Api::cpu) return {};
  return run_compile_job<list_host_stages>(algorithm, schedule, target);
}

}  // namespace weft
