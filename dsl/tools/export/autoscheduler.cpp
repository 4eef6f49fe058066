#include "dsl/tools/export/autoscheduler.h"
#include "dsl/kernel/tensor_core/support.h"

#include <weft/device.h>

#include <algorithm>
#include <cctype>

#include "dsl/kernel/compile/cxx_build.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/kernel/binding.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

Tensors arguments_of(const Algorithm::State& algorithm, const AutoscheduleOptions& options) {
  Tensors given = options.scalars;
  for (const Argument& argument : algorithm.signature) {
    const auto shape = options.shapes.find(argument.name);
    if (shape != options.shapes.end()) given[argument.name] = shape_only(argument.type, shape->second);
  }
  return given;
}

void set_estimates(const FuncGraph& graph, const Algorithm::State& algorithm, const AutoscheduleOptions& options) {
  const Tensors given = arguments_of(algorithm, options);
  const Labels labels;
  const CallBinding binding(algorithm.signature, given, labels);
  const auto range = [&](const Halide::Parameter& buffer, int d) {
    const BoundDimension& dimension = binding[buffer.name()].dimensions[d];
    return Halide::Range(static_cast<int>(*dimension.min), static_cast<int>(*dimension.extent));
  };
  for (Halide::Parameter input : graph.inputs) {
    if (!input.is_buffer() && (given.contains(input.name()) || !input.estimate().defined())) {
      const BoundArgument& scalar = binding[input.name()];
      input.set_estimate(
          ir::make_const(input.type(), scalar.tensor ? scalar.tensor->get({}) : *scalar.argument->default_value));
    }
    for (int d = 0; d < input.dimensions(); ++d) {
      input.set_min_constraint_estimate(d, range(input, d).min);
      input.set_extent_constraint_estimate(d, range(input, d).extent);
    }
  }
  for (ir::Function output : graph.outputs) {
    Halide::Region region;
    for (int d = 0; d < output.dimensions(); ++d) region.push_back(range(output.output_buffers()[0], d));
    output.schedule().estimates().clear();
    Halide::Func(output).set_estimates(region);
  }
}

}  // namespace

AutoscheduleOptions completed(AutoscheduleOptions options, const Algorithm& algorithm) {
  const Target& target = algorithm.state().options.target;
  const std::vector<std::string> names = {"Adams2019", "Mullapudi2016", "Li2018", "Anderson2021"};
  const auto found = std::ranges::find(names, lower_case(options.name), lower_case);
  if (found == names.end()) {
    throw Error(Error::bad_argument, fmt::format("there is no autoscheduler called '{}'", options.name),
                suggest(options.name, names, "autoschedulers"));
  }
  options.name = *found;
  const bool on_cpu = target.api() == Target::Api::cpu;
  if (options.name == "Adams2019" && !on_cpu)
    throw Error(Error::bad_argument, "Adams2019 schedules only for the CPU", "use Anderson2021");
  if (options.name == "Anderson2021" && on_cpu) {
    throw Error(Error::bad_argument, "Anderson2021 schedules only for a GPU",
                "add --target cuda, which needs no GPU here, or use Adams2019");
  }
  if (options.shapes.empty()) options.shapes = input_shapes(algorithm, {}, options.scalars);
  if (options.parallelism == 0) {
    const bool has_device = target.api() == Target::Api::cuda && has_gpu();
    options.parallelism = on_cpu       ? thread_count()
                          : has_device ? gpu_info().multiprocessors
                                       : tensor_core::usual_multiprocessors;
  }
  return options;
}

FuncGraph run_autoscheduler(const Algorithm::State& algorithm, const AutoscheduleOptions& options) {
  const std::filesystem::path plugin =
      halide_library().replace_filename("libautoschedule_" + lower_case(options.name) + ".so");
  if (!std::filesystem::exists(plugin)) {
    throw Error(Error::missing_dependency, fmt::format("{} is not installed", plugin.string()),
                "install all of Halide, as 'pip install halide==21.0.0' does");
  }
  const FuncGraph graph = copy_unscheduled(algorithm.graph);
  set_estimates(graph, algorithm, options);
  Halide::AutoschedulerParams params(options.name, {{"parallelism", std::to_string(options.parallelism)}});
  if (options.beam_size > 0) params.extra["beam_size"] = std::to_string(options.beam_size);
  const Target& target = algorithm.options.target;
  if (options.name == "Mullapudi2016" && target.api() != Target::Api::cpu)
    params.extra["experimental_gpu_schedule"] = "1";
  try {
    Halide::load_plugin(plugin);
    Halide::Pipeline(std::vector<Halide::Func>(graph.outputs.begin(), graph.outputs.end()))
        .apply_autoscheduler(halide_target(target), params);
  } catch (const Halide::Error& error) {
    throw Error(Error::bad_argument,
                fmt::format("{} cannot schedule {}: {}", options.name, algorithm.name, message_of(error)),
                "try another autoscheduler");
  }
  return graph;
}

}  // namespace weft
