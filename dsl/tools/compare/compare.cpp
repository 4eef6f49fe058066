#include <fmt/ranges.h>
#include <weft/compare.h>
#include <weft/describe.h>

#include <algorithm>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/explain/explain.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/host/parallel.h"
#include "runtime/kernel/kernel_state.h"

namespace weft {
namespace {

/// The schedules' kernels in their order, then the reference.
std::vector<Kernel> compile_all(const Workload& workload, const std::vector<NamedSchedule>& schedules) {
  return compile_in_parallel(schedules.size() + 1, [&](std::size_t i) {
    return i < schedules.size() ? workload.compile(schedules[i]) : compile_reference(workload.algorithm());
  });
}

/// Lets kernels use the same memory where they can: it saves space, and gives each the same cache misses.
void share_buffers(Tensors& arguments, const Tensors& earlier) {
  for (auto& [name, tensor] : arguments) {
    const auto other = earlier.find(name);
    if (other == earlier.end()) continue;
    if (other->second.device() == tensor.device() && other->second.strides() == tensor.strides())
      tensor = other->second;
  }
}

/// Launches a kernel once, and notes in `result` how its outputs differ from the reference's.
void check_outputs(ComparedSchedule& result, const Algorithm& algorithm, const Kernel& kernel, const Tensors& arguments,
                   const Tensors& expected, bool by_row) {
  for (const auto& [name, tensor] : expected) blank_output(algorithm, arguments.at(name));
  kernel.launch(arguments);
  result.exact = manifest_of(kernel).epsilon == 0;
  result.guarded = has_run_guarded(kernel);
  for (const auto& [name, tensor] : expected) {
    const double epsilon = epsilon_of_output(algorithm, name, manifest_of(kernel).epsilon);
    const Agreement agreement = compare_tensors(arguments.at(name), tensor, epsilon, 0, by_row);
    result.max_abs_diff = std::max(result.max_abs_diff, agreement.max_abs_diff);
    if (!agreement.mismatch || !result.mismatch.empty()) continue;
    result.mismatch =
        fmt::format("{}[{}] is {}, and the reference's is {}", name, fmt::join(agreement.mismatch->index, ", "),
                    agreement.mismatch->actual, agreement.mismatch->expected);
  }
}

}  // namespace

const ComparedSchedule& Comparison::fastest() const {
  return *std::ranges::min_element(results, {}, [](const ComparedSchedule& result) { return result.timing.seconds; });
}

Comparison compare(const Workload& workload, const std::vector<ScheduleChoice>& schedules,
                   const CompareOptions& options) {
  require_device(workload.target());
  const Algorithm& algorithm = workload.algorithm();
  const std::vector<NamedSchedule> named = workload.schedules(schedules);
  Comparison comparison{algorithm.name()};
  for (const NamedSchedule& schedule : named) {
    comparison.results.push_back({schedule.name});
    if (!options.explain) continue;
    comparison.results.back().explanation = explain_schedule(algorithm, workload.evaluate(schedule), workload.target(),
                                                             {workload.shapes(), workload.scalars()});
  }
  const Tensors inputs = workload.inputs();
  if (named.size() > 2 && options.progress) options.progress(fmt::format("compiling {} schedules", named.size()));
  const std::vector<Kernel> kernels = compile_all(workload, named);

  const Tensors reference = workload.prepare(kernels.back(), inputs);
  kernels.back().launch(reference);
  Tensors expected;
  for (const std::string& name : argument_names(signature(algorithm), Argument::Kind::output))
    expected[name] = reference.at(name);
  comparison.flops = product_flops(algorithm, reference);

  std::vector<Sampler> samplers;
  Tensors shared;
  for (std::size_t i = 0; i < named.size(); ++i) {
    Tensors arguments = workload.prepare(kernels[i], inputs);
    share_buffers(arguments, shared);
    shared = arguments;
    check_outputs(comparison.results[i], algorithm, kernels[i], arguments, expected,
                  errs_by_row(workload.evaluate(named[i])));
    samplers.push_back(kernel_sampler(kernels[i], arguments));
  }
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : reference) bytes += tensor.bytes();
  samplers.push_back(copy_sampler(bytes, workload.target().api() == Target::Api::cuda ? Device::cuda : Device::cpu));

  // One schedule is someone's edit, who wants an answer at once. Several are a contest, which wants more care.
  const std::vector<Timing> timings = time_interleaved(samplers, named.size() == 1 ? 0.05 : 0.2);
  for (std::size_t i = 0; i < named.size(); ++i) comparison.results[i].timing = timings[i];
  comparison.copy = timings.back();
  return comparison;
}

}  // namespace weft
