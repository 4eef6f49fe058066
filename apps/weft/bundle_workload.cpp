#include "apps/weft/bundle_workload.h"

#include <weft/bundle.h>
#include <weft/timing.h>

#include <algorithm>

#include "apps/weft/graph_workload.h"
#include "apps/weft/workload.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/measure/sizes.h"
#include "dsl/tools/report/report.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::cli {
namespace {

void refuse_settled_flags(const Options& options) {
  const std::pair<bool, const char*> flags[] = {
      {!options.schedules.empty(), "-s"}, {options.target != Options().target, "--target"},
      {!options.arch.empty(), "--arch"},  {!options.type.empty(), "--type"},
      {!options.includes.empty(), "-I"},  {options.profile, "--profile"}};
  for (const auto& [given, flag] : flags) {
    if (given)
      throw Error(Error::bad_argument,
                  fmt::format("{} is a bundle, which is compiled already, so {} cannot apply", options.pipeline, flag),
                  "leave it out");
  }
}

}  // namespace

bool is_bundle(const std::string& pipeline) {
  std::error_code ignored;
  return std::filesystem::is_directory(pipeline, ignored) && std::ranges::count(generator_names(), pipeline) == 0;
}

int run_bundle(const Options& options) {
  refuse_settled_flags(options);
  const WorkloadOptions settings = workload_options(options);
  check_sizes(settings);
  const Bundle bundle = load_bundle(options.pipeline);
  const Kernel& kernel = bundle.kernel;
  const Signature& signature = manifest_of(kernel).signature;
  const bool is_graph = bundle.is_graph;
  check_defines(settings, argument_names(signature, Argument::Kind::scalar));
  Tensors given = given_scalars(settings, signature);
  Labels labels;
  Pictures pictures;
  for (const auto& [name, path] :
       assign_files(options.inputs, argument_names(signature, Argument::Kind::input), "input")) {
    given[name] = pictures.read(name, path);
    if (is_graph)
      given[name] = as_declared(given[name], std::ranges::find(signature, name, &Argument::name)->type, path);
    labels[name] = fmt::format("{} ({})", name, path);
  }
  if (!is_graph) pictures.match(signature, options.outputs);
  given = pictures.for_kernel(given);
  for (const auto& [name, shape] : requested_outputs(settings, signature)) {
    given[name] = shape_only(std::ranges::find(signature, name, &Argument::name)->type, shape);
  }
  if (options.inputs.empty()) {
    given.merge(random_inputs(manifest_of(kernel), settings.size, /*seed=*/1, given_scalars(settings, signature)));
    // A graph's integers may be indices or positions, of which the manifest has no range.
    for (const std::string& name : argument_names(signature, Argument::Kind::input)) {
      const Tensor& input = given.at(name);
      if (is_graph && is_integer(input.type())) std::fill_n(input.data<char>(), input.bytes(), 0);
    }
  }
  const Tensors arguments = prepare_arguments(kernel, given, labels);
  const OutputFiles files(options.outputs, argument_names(signature, Argument::Kind::output));
  const Tensors stored = pictures.for_files(arguments);
  files.claim(stored);
  const double seconds = time_run(kernel, arguments, [&] { files.write(stored, pictures.metadata()); });
  if (options.json) {
    print_json({{"target", manifest_of(kernel).target},
                {"seconds", seconds},
                {"outputs", report::outputs_json(files, stored)}});
  } else {
    fmt::print("{} for {}\n", files.summary(stored, seconds), manifest_of(kernel).target);
  }
  return 0;
}

}  // namespace weft::cli
