#include <fmt/format.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <optional>

#include "apps/weft/bundle_workload.h"
#include "apps/weft/report.h"
#include "apps/weft/workload.h"
#include "dsl/algorithm/describe.h"
#include "dsl/explain/explanation.h"
#include "dsl/measure/timing.h"
#include "runtime/entry_call.h"
#include "runtime/io/formats.h"
#include "runtime/kernel_state.h"
#include "runtime/profile.h"

namespace weft::cli {
namespace {

/// The first launch pays for page faults and perhaps for compiling, so a quick pipeline is timed again.
double warm_seconds(const Kernel& kernel, const Tensors& arguments) {
  constexpr double slow = 1;
  const double first = host_sampler([&] {
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
  })();
  // A GPU's driver compiles too.
  const bool compiled_more = has_run_guarded(kernel) || gpu_api_of(manifest_of(kernel).target) != GpuApi::none;
  if (first > slow && !compiled_more) return first;
  return time_interleaved({kernel_sampler(kernel, arguments)}, 0.03)[0].seconds;
}

/// The profiler slows a kernel down, so it gets one of its own. Producers come first, and Halide's own entries last.
Profile measure_profile(const Workload& workload, const NamedSchedule& schedule, const Tensors& arguments) {
  const Target target(workload.target().halide() + "-profile", workload.target().arch());
  const Kernel kernel = compile(workload.algorithm(), schedule.file.evaluate(workload.context()), target);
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

/// Runs the kernel, and writes the outputs that have files.
class Run {
 public:
  Run(const Kernel& kernel, const Tensors& arguments, const Options& options)
      : arguments_(arguments),
        outputs_(argument_names(manifest_of(kernel).signature, Argument::Kind::output)),
        paths_(assign_files(options.outputs, outputs_, "output")) {
    for (const auto& [name, path] : paths_) check_writable(path, arguments.at(name).type(), arguments.at(name).shape());
    seconds_ = warm_seconds(kernel, arguments);
  }

  void write_files() const {
    std::vector<TensorFile> files;
    files.reserve(paths_.size());
    for (const auto& [name, path] : paths_) files.push_back({path, name, arguments_.at(name)});
    write_tensors(files);
  }

  Json with_results(Json report) const {
    report["seconds"] = seconds_;
    for (const std::string& name : outputs_) {
      const Tensor& tensor = arguments_.at(name);
      report["outputs"][name] = {{"type", to_string(tensor.type())}, {"shape", tensor.shape()}};
    }
    return report;
  }

  std::string summary() const {
    std::string line;
    for (const std::string& name : outputs_) {
      line += fmt::format("{} {}{}, ", name, describe(arguments_.at(name)),
                          paths_.contains(name) ? " to " + paths_.at(name) : "");
    }
    return line + "in " + format_seconds(seconds_);
  }

 private:
  const Tensors& arguments_;
  std::vector<std::string> outputs_;
  std::map<std::string, std::string> paths_;
  double seconds_ = 0;
};

int run_bundle(const Options& options) {
  const auto [kernel, arguments] = load_bundle_workload(options);
  const Run run(kernel, arguments, options);
  run.write_files();
  if (options.json) {
    print_json(run.with_results({{"target", manifest_of(kernel).target}}));
  } else {
    fmt::print("{} for {}\n", run.summary(), manifest_of(kernel).target);
  }
  return 0;
}

}  // namespace

int run(const Options& options) {
  if (is_bundle(options.pipeline)) return run_bundle(options);
  Workload workload(options, /*will_run=*/true);
  assign_files(options.outputs, output_names(workload.algorithm()), "output");  // Its mistakes show before a compile.
  const NamedSchedule schedule = workload.schedule();
  const Kernel kernel = workload.compile(schedule);
  const Tensors arguments = workload.prepare(kernel, workload.take_inputs());
  const Run run(kernel, arguments, options);
  const std::optional<Profile> profile =
      options.profile ? std::optional(measure_profile(workload, schedule, arguments)) : std::nullopt;
  run.write_files();

  if (options.json) {
    Json report = run.with_results({{"schedule", schedule.name}, {"guarded", has_run_guarded(kernel)}});
    if (profile) report["profile"] = to_json(*profile, funcs_without_entries(workload.algorithm(), *profile));
    print_json(report);
  } else {
    fmt::print("{} under {}{}\n", run.summary(), schedule.name,
               has_run_guarded(kernel) ? " (its guarded variant, at this size)" : "");
    if (profile) print(*profile, funcs_without_entries(workload.algorithm(), *profile));
  }
  return 0;
}

}  // namespace weft::cli
