#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "apps/weft/bundle_workload.h"
#include "apps/weft/output_files.h"
#include "apps/weft/workload.h"
#include "dsl/kernel/algorithm/describe.h"
#include "dsl/tools/explain/explanation.h"
#include "dsl/tools/measure/timing.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/profile.h"

namespace weft::cli {
namespace {

/// Writes the outputs of the first launch, since a kernel may read what it has written, and returns a launch's time.
/// The first pays for page faults and perhaps for compiling, so a quick pipeline is timed again.
double run_and_write(const Kernel& kernel, const Tensors& arguments, const OutputFiles& files,
                     const Pictures& pictures) {
  const Tensors stored = pictures.for_files(arguments);
  files.claim(stored);
  constexpr double slow = 1;
  const double first = host_sampler([&] {
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
  })();
  files.write(stored, pictures.metadata());
  // A GPU's driver compiles too.
  const bool compiled_more = has_run_variant(kernel) || gpu_api_of(manifest_of(kernel).target) != GpuApi::none;
  if (first > slow && !compiled_more) return first;
  return time_interleaved({kernel_sampler(kernel, arguments)}, 0.03)[0].seconds;
}

/// The profiler slows a kernel down, so it gets one of its own.
Kernel compile_profiled(const Workload& workload, const NamedSchedule& schedule) {
  const Target target(workload.target().halide() + "-profile", workload.target().arch());
  return compile(workload.algorithm(), schedule.file.evaluate(workload.context()), target);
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
  return profile;
}

/// The Funcs that have no loops of their own, or that run inside a GPU kernel of another.
std::vector<std::string> funcs_without_entries(const Algorithm& algorithm, const Profile& profile) {
  std::vector<std::string> names;
  for (const FuncDescription& func : describe_funcs(algorithm)) {
    if (std::ranges::count(profile.entries, func.name, &Profile::Entry::name) == 0) names.push_back(func.name);
  }
  return names;
}

Json to_json(const Profile& profile, const std::vector<std::string>& merged) {
  Json json = {{"seconds", profile.seconds}, {"runs", profile.runs},    {"heap_bytes", profile.heap_bytes},
               {"funcs", Json::object()},    {"other", Json::object()}, {"merged", merged}};
  for (const Profile::Entry& entry : profile.entries) {
    json[entry.is_func ? "funcs" : "other"][entry.name] = {{"seconds", entry.seconds},
                                                           {"threads", entry.threads},
                                                           {"heap_bytes", entry.heap_bytes},
                                                           {"stack_bytes", entry.stack_bytes},
                                                           {"allocations", entry.allocations}};
  }
  return json;
}

void print(const Profile& profile, const std::vector<std::string>& merged) {
  const auto bytes = [](std::uint64_t count) { return count == 0 ? "" : format_bytes(static_cast<double>(count)); };
  std::vector<std::vector<std::string>> rows = {{"Func", "time", "share", "threads", "heap", "allocations", "stack"}};
  for (const Profile::Entry& entry : profile.entries) {
    rows.push_back({entry.is_func || entry.name.ends_with(')') ? entry.name : "(" + entry.name + ")",
                    format_seconds(entry.seconds), fmt::format("{:.1f}%", 100 * entry.seconds / profile.seconds),
                    fmt::format("{:.1f}", entry.threads), bytes(entry.heap_bytes),
                    entry.allocations > 0 ? format_count(entry.allocations) : "", bytes(entry.stack_bytes)});
  }
  rows.push_back({"in all, while profiled", format_seconds(profile.seconds), "", "", bytes(profile.heap_bytes)});
  fmt::print("\n");
  print_table(rows, "lrrrrrr");
  if (!merged.empty()) fmt::print("\nCounted with the Funcs that they run in: {}\n", fmt::join(merged, ", "));
}

int run_bundle(const Options& options) {
  const auto [kernel, arguments, pictures] = load_bundle_workload(options);
  const OutputFiles files(options.outputs, argument_names(manifest_of(kernel).signature, Argument::Kind::output));
  const double seconds = run_and_write(kernel, arguments, files, pictures);
  const Tensors stored = pictures.for_files(arguments);
  if (options.json) {
    print_json({{"target", manifest_of(kernel).target}, {"seconds", seconds}, {"outputs", files.to_json(stored)}});
  } else {
    fmt::print("{} for {}\n", files.summary(stored, seconds), manifest_of(kernel).target);
  }
  return 0;
}

}  // namespace

int run(const Options& options) {
  if (is_bundle(options.pipeline)) return run_bundle(options);
  Workload workload(options, /*will_run=*/true);
  const OutputFiles files(options.outputs, output_names(workload.algorithm()));
  const NamedSchedule schedule = workload.schedule();
  const Kernel kernel = workload.compile(schedule);
  const Tensors arguments = workload.prepare(kernel, workload.take_inputs());
  const std::optional<Kernel> profiled =
      options.profile ? std::optional(compile_profiled(workload, schedule)) : std::nullopt;
  const double seconds = run_and_write(kernel, arguments, files, workload.pictures());
  const std::optional<Profile> profile =
      profiled ? std::optional(measure_profile(workload, *profiled, arguments)) : std::nullopt;
  const Tensors stored = workload.pictures().for_files(arguments);

  if (options.json) {
    Json report = {{"schedule", schedule.name},
                   {"guarded", has_run_guarded(kernel)},
                   {"seconds", seconds},
                   {"outputs", files.to_json(stored)}};
    if (profile) report["profile"] = to_json(*profile, funcs_without_entries(workload.algorithm(), *profile));
    print_json(report);
  } else {
    fmt::print("{} under {}{}\n", files.summary(stored, seconds), schedule.name,
               has_run_guarded(kernel) ? " (its guarded variant, at this size)" : "");
    if (profile) print(*profile, funcs_without_entries(workload.algorithm(), *profile));
  }
  return 0;
}

}  // namespace weft::cli
