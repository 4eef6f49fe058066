#include <fmt/format.h>
#include <weft/tensor_io.h>

#include "apps/weft/report.h"
#include "apps/weft/workload.h"
#include "dsl/measure/timing.h"
#include "runtime/io/formats.h"
#include "runtime/kernel_state.h"

namespace weft::cli {
namespace {

/// The first launch pays for page faults and perhaps for compiling, so a quick pipeline is timed again.
double warm_seconds(const Kernel& kernel, const Tensors& arguments) {
  constexpr double slow = 1;
  const double first = host_sampler([&] {
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
  })();
  const bool compiled_more = has_run_guarded(kernel);
  if (first > slow && !compiled_more) return first;
  return time_interleaved({kernel_sampler(kernel, arguments)}, 0.03)[0].seconds;
}

}  // namespace

int run(const Options& options) {
  Workload workload(options, /*will_run=*/true);
  const std::vector<std::string> outputs = output_names(workload.algorithm());
  const std::map<std::string, std::string> paths = assign_files(options.outputs, outputs, "output");
  const NamedSchedule schedule = workload.schedule();
  const Kernel kernel = workload.compile(schedule);
  const Tensors arguments = workload.prepare(kernel, workload.take_inputs());

  std::vector<TensorFile> files;
  for (const auto& [name, path] : paths) {
    files.push_back({path, name, arguments.at(name)});
    check_writable(path, arguments.at(name).type(), arguments.at(name).shape());
  }
  const double seconds = warm_seconds(kernel, arguments);
  write_tensors(files);

  Json report = {{"schedule", schedule.name}, {"seconds", seconds}, {"guarded", has_run_guarded(kernel)}};
  std::string line;
  for (const std::string& name : outputs) {
    const Tensor& tensor = arguments.at(name);
    report["outputs"][name] = {{"type", to_string(tensor.type())}, {"shape", tensor.shape()}};
    line += fmt::format("{} {}{}, ", name, describe(tensor), paths.contains(name) ? " to " + paths.at(name) : "");
  }
  if (options.json) {
    print_json(report);
  } else {
    fmt::print("{}in {} under {}{}\n", line, format_seconds(seconds), schedule.name,
               has_run_guarded(kernel) ? " (its guarded variant, at this size)" : "");
  }
  return 0;
}

}  // namespace weft::cli
