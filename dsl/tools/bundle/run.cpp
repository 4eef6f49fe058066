#include <weft/bundle_tools.h>
#include <weft/progress.h>
#include <weft/timing.h>

#include <algorithm>

#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/catalog/input_plan.h"
#include "dsl/tools/catalog/picture_folder.h"
#include "dsl/tools/graph/inputs.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft {
namespace {

/// The given inputs, and random ones for the rest.
Tensors all_inputs(const Bundle& bundle, const WorkloadOptions& options, const Tensors& given) {
  const Manifest& manifest = manifest_of(bundle.kernel);
  const InputPlan plan(manifest, options, given);
  plan.make_notes();
  Tensors inputs = plan.inputs();
  // A graph's integers may be indices or positions, of which the manifest has no range.
  for (const std::string& name : argument_names(manifest.signature, Argument::Kind::input)) {
    const Tensor& input = inputs.at(name);
    if (bundle.is_graph && is_integer(input.type()) && !given.contains(name))
      std::fill_n(input.data<char>(), input.bytes(), 0);
  }
  return inputs;
}

/// `loaded` is an input file that has been read already.
BoundRun bind_arguments(const Bundle& bundle, const WorkloadOptions& options, const TensorFile* loaded = nullptr) {
  const Signature& signature = manifest_of(bundle.kernel).signature;
  check_sizes(options);
  check_defines(options, argument_names(signature, Argument::Kind::scalar));
  const Tensors scalars = given_scalars(options, signature);

  Tensors given;
  for (const auto& [name, tensor] : options.inputs) {
    // Timing launches the bundle many times, which must not change the caller's states.
    const auto is_state = [&](const Argument& argument) { return argument.name == name && argument.is_updated; };
    if (!scalars.contains(name)) given[name] = std::ranges::any_of(signature, is_state) ? copy_of(tensor) : tensor;
  }
  Labels labels;
  Pictures pictures(options.on_note);
  std::vector<std::string> from_files = argument_names(signature, Argument::Kind::input);
  std::erase_if(from_files, [&](const std::string& name) { return given.contains(name); });
  for (const auto& [name, path] : assign_files(options.input_files, from_files, "input")) {
    const DType type = std::ranges::find(signature, name, &Argument::name)->type;
    const Tensor tensor = loaded && loaded->path == path ? pictures.take(name, *loaded) : pictures.read(name, path);
    given[name] = pictures.as_type(name, tensor, type);
    if (bundle.is_graph) given[name] = as_declared(given[name], type, path);
    labels[name] = fmt::format("{} ({})", name, path);
  }
  if (!bundle.is_graph) pictures.match(signature, options.output_files);
  given = all_inputs(bundle, options, pictures.for_kernel(given));
  return {bundle.kernel, prepare_arguments(bundle.kernel, given, labels), pictures};
}

}  // namespace

BundleRunResult run(const Bundle& bundle, const WorkloadOptions& options) {
  const Signature& signature = manifest_of(bundle.kernel).signature;
  const ProgressStep step("running the bundle");
  const BoundRun bound = bind_arguments(bundle, options);
  const Tensors stored = bound.pictures.for_files(bound.arguments);
  BundleRunResult result{
      .target = bundle.target,
      .files = {options.output_files, argument_names(signature, Argument::Kind::output), options.quality}};
  result.files.claim(stored, /*scales_floats=*/true);
  const bool has_state = std::ranges::any_of(signature, &Argument::is_updated);
  result.seconds = time_run(bundle.kernel, bound.arguments, [&] {
    result.files.write(stored, bound.pictures);
    for (const std::string& name : result.files.names())
      result.outputs[name] = has_state ? copy_of(stored.at(name)) : stored.at(name);
  });
  return result;
}

FolderRunResult run_folder(const Bundle& bundle, const WorkloadOptions& options) {
  return run_each_picture(
      options, [&](const FolderPicture& picture) { return bind_arguments(bundle, picture.options, &picture.file); });
}

}  // namespace weft
