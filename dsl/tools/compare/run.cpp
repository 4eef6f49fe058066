#include <weft/describe.h>
#include <weft/progress.h>
#include <weft/run.h>
#include <weft/timing.h>

#include <algorithm>

#include "dsl/kernel/algorithm/undefined_values.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/explain/slow_runs.h"
#include "runtime/kernel/kernel_state.h"

namespace weft {
namespace {

/// The profiler slows a kernel down, so it gets one of its own.
Kernel compile_profiled(const Workload& workload, const NamedSchedule& schedule) {
  const Target target(workload.target().halide() + "-profile", workload.target().arch());
  return compile(workload.algorithm(), workload.evaluate(schedule), target);
}

/// Producers come first, and Halide's own entries last.
Profile measure_profile(const Workload& workload, const Kernel& kernel, const Tensors& arguments) {
  Profile profile = profile_kernel(kernel, arguments, 0.5);
  std::erase_if(profile.entries, [](const Profile::Entry& entry) { return !entry.is_func && entry.seconds == 0; });
  const std::vector<FuncDescription> funcs = describe_funcs(workload.algorithm());
  std::ranges::stable_sort(profile.entries, {}, [&](const Profile::Entry& entry) {
    const auto func = std::ranges::find(funcs, entry.name, &FuncDescription::name);
    return !entry.is_func ? std::ssize(funcs) : func == funcs.end() ? -1 : func - funcs.begin();
  });
  for (const FuncDescription& func : funcs) {
    if (std::ranges::count(profile.entries, func.name, &Profile::Entry::name) == 0) profile.merged.push_back(func.name);
  }
  return profile;
}

}  // namespace

RunResult run(const Workload& workload, const ScheduleChoice& schedule, const RunOptions& options) {
  require_device(workload.target());
  const Algorithm& algorithm = workload.algorithm();
  const OutputFiles files(workload.options().output_files, argument_names(signature(algorithm), Argument::Kind::output),
                          workload.options().quality);
  const NamedSchedule named = workload.schedule(schedule);
  const ProgressStep step("running " + algorithm.name());
  const Kernel kernel = workload.compile(named);
  const std::optional<Kernel> profiled =
      options.profile ? std::optional(compile_profiled(workload, named)) : std::nullopt;
  std::jthread notice = announce_if_slow({{&workload, named, 1}});
  const Tensors arguments = workload.prepare(kernel, workload.inputs());
  const Tensors stored = workload.pictures().for_files(arguments);
  files.claim(stored, /*scales_floats=*/true);

  RunResult result{.schedule = named.name, .files = files};
  result.seconds = time_run(kernel, arguments, [&] {
    notice = {};
    files.write(stored, workload.pictures());
    // The launches that follow would change the outputs of a kernel that reads them.
    for (const std::string& name : files.names())
      result.outputs[name] = has_undefined_output(algorithm) ? copy_of(stored.at(name)) : stored.at(name);
  });
  result.guarded = has_run_guarded(kernel);
  if (profiled) result.profile = measure_profile(workload, *profiled, arguments);
  return result;
}

}  // namespace weft
