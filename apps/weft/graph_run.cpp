#include <fmt/format.h>
#include <weft/timing.h>

#include <optional>

#include "apps/weft/graph_workload.h"
#include "dsl/tools/report/report.h"
#include "runtime/kernel/binding.h"

namespace weft::cli {
namespace {

struct Result {
  Tensors outputs;
  double seconds = 0;
  std::optional<int> kernels;  ///< None for the interpreter.
};

Result run_interpreter(const GraphWorkload& workload, const OutputFiles& files) {
  Result result;
  result.seconds = host_sampler([&] { result.outputs = interpret(workload.graph, workload.inputs); })();
  files.write(result.outputs, workload.pictures.metadata());
  return result;
}

Program dispatched_program(const Options& options, const GraphOptions& chosen, const GraphWorkload& workload) {
  DispatchOptions settings{chosen};
  settings.debug = options.debug;
  if (!chosen.schedules.empty()) {
    // The files are those of `weft graph plan`, and a mistake in one is the user's to mend.
    settings.fallback_on_error = false;
    settings.heuristic = [](const Graph&, const DimValues&) { return FusionDecision{true, "--schedules is given"}; };
  }
  return Dispatcher(settings).program_for(workload.graph, workload.inputs);
}

/// The first launch pays for page faults and perhaps for compiling, so it is not timed. Its outputs are the ones to
/// write, since each launch changes the graph's states.
Result run_program(const Program& program, const GraphWorkload& workload, const OutputFiles& files) {
  constexpr double sampling_seconds = 0.01;
  const Tensors arguments = program.prepare(workload.inputs);
  const auto launch = [&](Stream stream) { program.launch(arguments, stream); };
  const auto launch_and_wait = [&] {
    launch(nullptr);
    if (program.device() == Device::cuda) synchronize();
  };
  launch_and_wait();
  files.write(arguments, workload.pictures.metadata());
  const bool replays = program.device() == Device::cuda && program.kernel_count() > 0;
  const Sampler sampler = replays ? graph_sampler(launch) : host_sampler(launch_and_wait);
  return {arguments, time_interleaved({sampler}, sampling_seconds)[0].seconds, program.kernel_count()};
}

}  // namespace

int graph_run(const Options& options) {
  const GraphOptions chosen = graph_options(options);
  if (chosen.target.api() == Target::Api::cuda) gpu_info();
  const GraphWorkload workload = load_graph_workload(options);
  const OutputFiles files(options.outputs, workload.graph.parts().outputs);
  Tensors expected;
  for (const auto& [name, path] : files.paths()) {
    const TensorType& type = workload.graph.type_of(name);
    expected[name] = shape_only(type.type, evaluate(type.shape, workload.dims));
  }
  files.claim(expected);

  const Result result = options.interpret ? run_interpreter(workload, files)
                                          : run_program(dispatched_program(options, chosen, workload), workload, files);

  Json report = {{"seconds", result.seconds}};
  if (result.kernels) report["kernels"] = *result.kernels;
  report["outputs"] = weft::report::outputs_json(files, result.outputs);
  if (options.json) {
    print_json(report);
  } else {
    fmt::print("{} by {}\n", files.summary(result.outputs, result.seconds),
               result.kernels ? fmt::format("{} kernel{}", *result.kernels, *result.kernels == 1 ? "" : "s")
                              : "the interpreter");
  }
  return 0;
}

}  // namespace weft::cli
