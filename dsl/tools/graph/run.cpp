#include <weft/graph_tools.h>
#include <weft/progress.h>
#include <weft/timing.h>

#include <algorithm>

#include "dsl/graph/ops/updates.h"
#include "dsl/tools/catalog/arguments.h"
#include "runtime/kernel/binding.h"

namespace weft {
namespace {

Program dispatched_program(const Graph& graph, const Tensors& inputs, DispatchOptions options) {
  if (!options.schedules.empty()) {
    // The files are those of `plan_kernels`, and a mistake in one is the user's to mend.
    options.fallback_on_error = false;
    options.heuristic = [](const Graph&, const DimValues&) { return FusionDecision{true, "--schedules is given"}; };
  }
  return Dispatcher(std::move(options)).program_for(graph, inputs);
}

}  // namespace

GraphRunResult run(const GraphWorkload& workload, const GraphRunOptions& options) {
  if (!options.interpret) require_device(options.target);
  const ProgressStep step("running " + workload.name());
  const Graph& graph = workload.graph();
  const Tensors inputs = workload.inputs();
  GraphRunResult result{.files = OutputFiles(options.output_files, graph.parts().outputs)};
  Tensors expected;
  for (const auto& [name, path] : result.files.paths()) {
    const TensorType& type = graph.type_of(name);
    expected[name] = shape_only(type.type, evaluate(type.shape, workload.dims()));
  }
  result.files.claim(expected, /*scales_floats=*/true);

  if (options.interpret) {
    result.seconds = host_sampler([&] { result.outputs = interpret(graph, inputs); })();
    result.files.write(result.outputs, workload.pictures());
    return result;
  }
  const Program program = dispatched_program(graph, inputs, options);
  const Tensors arguments = program.prepare(inputs);
  const auto is_state = [&](const auto& input) { return graph::is_state(graph, input.first); };
  const bool has_state = std::ranges::any_of(inputs, is_state);
  result.kernels = program.kernel_count();
  result.seconds = time_run(program, arguments, [&] {
    result.files.write(arguments, workload.pictures());
    // The launches that follow change the graph's states, and with them its outputs.
    for (const std::string& name : result.files.names())
      result.outputs[name] = has_state ? copy_of(arguments.at(name)) : arguments.at(name);
  });
  return result;
}

}  // namespace weft
