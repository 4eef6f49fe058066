#include "dsl/tools/check/tensor_cores.h"

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/compile/process.h"
#include "dsl/kernel/tensor_core/emit/package.h"
#include "dsl/kernel/tensor_core/facts_json.h"

namespace weft {

std::vector<tensor_core::Facts> compile_tensor_cores(const Algorithm& algorithm, const Schedule& schedule,
                                                     const Target& target) {
  const auto first = std::ranges::find_if(schedule.directives, tensor_core::starts_kernel);
  if (first == schedule.directives.end()) return {};
  const auto compile_all = [&] {
    std::vector<tensor_core::Facts> all;
    for (const auto& kernel : apply_schedule(algorithm, schedule, target).matrix_kernels) {
      const std::vector<tensor_core::Plan> plans = kernel->all_plans();
      const std::vector<tensor_core::Binary> binaries = compile_plans(*kernel, plans);
      for (std::size_t i = 0; i < plans.size(); ++i) {
        tensor_core::Facts& facts = all.emplace_back(facts_of(*kernel, plans[i]));
        facts.registers = std::max(binaries[i].registers, plans[i].consumer_registers);
        facts.spill_bytes = binaries[i].spill_bytes;
      }
    }
    return nlohmann::json(all).dump();
  };
  return nlohmann::json::parse(run_isolated(compile_all, first->span));
}

}  // namespace weft
