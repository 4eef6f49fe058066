#include "dsl/tools/check/tensor_cores.h"

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/tensor_core/emit/package.h"

namespace weft {
namespace {

std::vector<tensor_core::Facts> compile_all_plans(const Algorithm& algorithm, const Schedule& schedule,
                                                  const Target& target) {
  std::vector<tensor_core::Facts> all;
  for (const auto& kernel : apply_schedule(algorithm, schedule, target).matrix_kernels) {
    const std::vector<tensor_core::MatrixPlan> plans = kernel->all_plans();
    const std::vector<tensor_core::Binary> binaries = compile_plans(*kernel, plans);
    for (std::size_t i = 0; i < plans.size(); ++i) {
      tensor_core::Facts& facts = all.emplace_back(facts_of(*kernel, plans[i]));
      facts.registers = std::max(binaries[i].registers, plans[i].consumer_registers);
      facts.spill_bytes = binaries[i].spill_bytes;
    }
  }
  return all;
}

}  // namespace

std::vector<tensor_core::Facts> compile_tensor_cores(const Algorithm& algorithm, const Schedule& schedule,
                                                     const Target& target) {
  if (std::ranges::none_of(schedule.directives, tensor_core::starts_kernel)) return {};
  return run_compile_job<compile_all_plans>(algorithm, schedule, target);
}

}  // namespace weft
