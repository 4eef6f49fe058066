#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/progress.h>
#include <weft/workload.h>

#include <algorithm>
#include <filesystem>

#include "dsl/kernel/algorithm/registry.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/compile/generator_file.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/catalog/input_plan.h"
#include "dsl/tools/export/export.h"
#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

/// Refuses a tensor whose name is neither an input buffer's nor a scalar's.
void check_input_names(const Tensors& inputs, const Signature& arguments) {
  std::vector<std::string> names;
  for (const Argument& argument : arguments) {
    if (argument.kind != Argument::Kind::output) names.push_back(argument.name);
  }
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(Error::bad_argument, fmt::format("there is no input called '{}'", name),
                suggest(name, names, "inputs"));
  }
}

constexpr int most_interleaved = 4;

int channels_of_first_image(const Signature& arguments, const Tensors& buffers) {
  const auto is_given_image = [&](const Argument& input) { return input.is_image && buffers.contains(input.name); };
  const auto first = std::ranges::find_if(arguments, is_given_image);
  return first == arguments.end() ? 0 : interleaved_channels(buffers.at(first->name));
}

/// A generator's options, but for the types and ranks of the inputs that are given.
GeneratorOptions generator_options(const std::string& pipeline, const std::string& key,
                                   const WorkloadOptions& options) {
  rehearse_generator(pipeline, GeneratorStep::param_names, key);
  GeneratorOptions generator{.target = options.target};
  for (const std::string& param : generator_param_names(key)) {
    if (options.defines.contains(param)) generator.params[param] = options.defines.at(param);
  }
  generator.type = options.type.value_or(generator.type);
  for (const auto& [input, size] : options.input_sizes) generator.ranks[input] = static_cast<int>(size.size());
  rehearse_generator(pipeline, GeneratorStep::input_names, key, generator);
  return generator;
}

}  // namespace

std::string find_generator(const std::string& pipeline, const WorkloadOptions& options) {
  check_sizes(options);  // Before the file is compiled, which takes seconds.
  const ProgressStep step("compiling " + pipeline);
  if (is_generator_file(pipeline)) return load_generator_file(pipeline, options.includes, options.cxx);
  if (!options.includes.empty()) fail("-I is for a generator's file, and {} is not one", pipeline);
  if (options.cxx != CxxOptions())
    fail("--source, -l, -L and --cxxflag are for a generator's file, and {} is not one", pipeline);
  return pipeline;
}

int interleaved_channels(const Tensor& image) {
  if (image.rank() != 3) return 0;
  const std::int64_t channels = image.shape()[2];
  const bool is_interleaved = image.strides()[2] == 1 && image.strides()[1] == channels;
  return is_interleaved && channels > 1 && channels <= most_interleaved ? static_cast<int>(channels) : 0;
}

InputNames input_names(const std::string& pipeline, const WorkloadOptions& options) {
  const std::string key = find_generator(pipeline, options);
  const GeneratorOptions generator = generator_options(pipeline, key, options);
  return {generator_input_names(key, generator), generator_input_names(key, generator, Argument::Kind::scalar)};
}

Workload::Workload(std::string pipeline, WorkloadOptions options)
    : pipeline_(std::move(pipeline)),
      options_(std::move(options)),
      pictures_(options_.on_note),
      generator_(find_generator(pipeline_, options_)),
      algorithm_(build_algorithm()) {
  if (const int channels = options_.interleaved.value_or(0);
      channels < 0 || channels == 1 || channels > most_interleaved)
    fail("--interleaved takes 2 to {} channels, or 0 for planes, but not {}", most_interleaved, channels);
  check_input_names(options_.inputs, signature(algorithm_));
  pictures_.match(signature(algorithm_), options_.output_files);
  for (const Argument& input : signature(algorithm_)) {
    const auto given = buffers_.find(input.name);
    if (given != buffers_.end()) given->second = pictures_.as_type(input.name, given->second, input.type);
  }
  buffers_ = pictures_.for_kernel(std::move(buffers_));
  if (!buffers_.empty() || !options_.input_sizes.empty()) shapes();
  if (has_own_schedule()) note_images_by_name();
}

Algorithm Workload::build_algorithm() {
  const ProgressStep step(fmt::format("loading {} and its inputs", pipeline_));
  const std::string& name = generator_;
  GeneratorOptions generator = generator_options(pipeline_, name, options_);

  // If the generator refuses its inputs' types, the error lists them.
  std::string types = options_.type ? "\n  --type is " + to_string(*options_.type) : "";
  const auto add = [&](const std::string& input, const Tensor& tensor, const std::string& path) {
    if (!buffers_.emplace(input, tensor).second) fail("the input {} is given twice", input);
    labels_[input] = path.empty() ? input : fmt::format("{} ({})", input, path);
    generator.types[input] = pictures_.was_read(input) ? options_.type.value_or(tensor.type()) : tensor.type();
    generator.ranks[input] = tensor.rank();
    types += fmt::format("\n  {} is {}", labels_[input], describe(tensor));
  };
  std::vector<std::string> inputs = generator_input_names(name, generator);
  for (const std::string& input : inputs) {
    if (options_.inputs.contains(input)) add(input, options_.inputs.at(input), "");
  }
  // A file with no name goes to an input that has no tensor yet.
  std::ranges::stable_partition(inputs, [&](const std::string& input) { return !buffers_.contains(input); });
  for (const auto& [input, path] : assign_files(options_.input_files, inputs, "input"))
    add(input, pictures_.read(input, path), path);

  const bool has_random = buffers_.size() < inputs.size();
  for (const auto& [input, type] : generator.types) {
    // Random inputs whose type is open go with the floats that are given.
    if (has_random && !options_.type && is_float(type)) generator.type = type;
    if (has_random || !options_.type || type == *options_.type) continue;
    throw Error(Error::bad_argument,
                fmt::format("{} is {}, but --type says {}", labels_.at(input), describe(buffers_.at(input)),
                            to_string(*options_.type)),
                "element types follow the inputs that are given, so leave --type out");
  }

  rehearse_generator(pipeline_, GeneratorStep::algorithm, name, generator);
  try {
    return with_externs(Algorithm(name, generator));
  } catch (const Error& error) {
    throw error.with_cause(error.cause() + types);
  }
}

Workload Workload::with_defines(const std::map<std::string, std::string>& defines) const {
  Workload changed = *this;
  for (const auto& [name, value] : defines) changed.options_.defines[name] = value;
  const auto is_changed = [&](const std::string& name) {
    return defines.contains(name) &&
           (!options_.defines.contains(name) || options_.defines.at(name) != defines.at(name));
  };
  if (std::ranges::none_of(generator_param_names(generator_), is_changed)) return changed;
  changed.options_.on_note = nullptr;  // Its remarks have been made once already.
  Workload rebuilt(pipeline_, changed.options_);
  rebuilt.options_.on_note = options_.on_note;
  return rebuilt;
}

Workload Workload::with_size(const Size& size) const {
  Workload changed = *this;
  changed.options_.size = size;
  check_sizes(changed.options_);
  return changed;
}

Workload Workload::with_picture(const std::string& input, const TensorFile& file) const {
  if (!pictures_.was_read(input) || !file.picture) fail("{} must have a picture, and be given another", input);
  Workload changed = *this;
  const Tensor samples = pictures_.as_type(input, changed.pictures_.take(input, file), buffers_.at(input).type());
  changed.buffers_[input] = pictures_.for_kernel({{input, samples}}).at(input);
  changed.labels_[input] = fmt::format("{} ({})", input, file.path.string());
  return changed;
}

Workload Workload::with_stated_layout() const {
  Workload changed = *this;
  changed.options_.interleaved = options_.interleaved.value_or(0);
  return changed;
}

void Workload::note(const std::string& text) const {
  if (options_.on_note) options_.on_note(text);
}

void Workload::note_images_by_name() const {
  for (const Argument& input : signature(algorithm_)) {
    const auto given = buffers_.find(input.name);
    if (given == buffers_.end() || given->second.rank() != 3 || pictures_.was_read(input.name)) continue;
    if (!input.is_image || declares_channels(input)) continue;
    note(
        fmt::format("{}, {}, is taken as H×W×C because a Var is named as a channel; an estimate of 3 for its last "
                    "dimension confirms that, and another name for the Var makes it C×H×W",
                    labels_.at(input.name), describe(given->second)));
  }
}

ScheduleContext Workload::context() const {
  return schedule_context(algorithm_, target(), options_.defines,
                          options_.interleaved.value_or(channels_of_first_image(signature(algorithm_), buffers_)));
}

NamedSchedule Workload::find(const ScheduleChoice& choice) const {
  if (const auto* given = std::get_if<NamedSchedule>(&choice)) return *given;
  if (std::holds_alternative<std::monostate>(choice))
    return has_own_schedule() ? usual_for_generator() : applicable_schedules(pipeline_, context()).front();
  const auto& name = std::get<std::string>(choice);
  if (name == auto_name && !std::filesystem::is_regular_file(name))
    return {name, ScheduleFile::parse(auto_schedule(), "<auto>")};
  if (!has_own_schedule()) return find_schedule(pipeline_, name, context());
  if (name == own_name) return {name, own_schedule(algorithm_)};
  if (name == "default") {
    const NamedSchedule usual = usual_for_generator();
    return usual.name == auto_name ? usual : NamedSchedule{name, usual.file};
  }
  if (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(name)) {
    throw Error(Error::bad_argument, fmt::format("there is no schedule file '{}'", name),
                fmt::format("name a file, {} for the generator's own schedule, or {}", own_name, auto_name));
  }
  return {name, ScheduleFile::read(name)};
}

bool Workload::has_own_schedule() const { return generator_name(generator_) != generator_; }

std::vector<NamedSchedule> Workload::shipped() const {
  return has_own_schedule() ? std::vector<NamedSchedule>() : shipped_schedules(pipeline_);
}

std::vector<std::string> Workload::parameter_names(const std::vector<NamedSchedule>& schedules) const {
  std::vector<std::string> names = generator_param_names(generator_);
  for (const Argument& argument : signature(algorithm_)) {
    if (argument.kind == Argument::Kind::scalar) names.push_back(argument.name);
  }
  std::set<std::string> seen(names.begin(), names.end());
  for (const NamedSchedule& schedule : schedules) {
    for (const std::string& name : schedule.file.param_names()) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

std::vector<NamedSchedule> Workload::schedules(const std::vector<ScheduleChoice>& choices) const {
  std::vector<NamedSchedule> schedules;
  for (const ScheduleChoice& choice : choices) schedules.push_back(find(choice));
  if (choices.empty())
    schedules = has_own_schedule() ? std::vector{find({})} : applicable_schedules(pipeline_, context());
  check_defines(options_, parameter_names(schedules));
  if (options_.fast_math && std::ranges::count(schedules, auto_name, &NamedSchedule::name) == 0) {
    throw Error(Error::bad_argument, "--fast-math is for the schedule auto, and any other says itself how it rounds",
                "add -s auto, or put fast_math(); in the schedule");
  }
  return schedules;
}

NamedSchedule Workload::schedule(const ScheduleChoice& choice) const { return schedules({choice}).front(); }

Schedule Workload::evaluate(const NamedSchedule& schedule) const { return schedule.file.evaluate(context()); }

Kernel Workload::compile(const NamedSchedule& schedule) const {
  return weft::compile(algorithm_, evaluate(schedule), target());
}

bool Workload::has_size() const {
  return !options_.size.empty() || !options_.input_sizes.empty() || !buffers_.empty() || !options_.output_sizes.empty();
}

std::map<std::string, Shape> Workload::shapes() const {
  const InputPlan plan(algorithm_, options_, buffers_);
  Shapes shapes = plan.shapes();
  shapes.merge(infer_output_shapes(signature(algorithm_), shapes, scalars(), labels_));
  std::call_once(*sizes_noted_, [&] { plan.make_notes(); });
  return shapes;
}

Tensors Workload::scalars() const { return given_scalars(options_, signature(algorithm_)); }

Tensors Workload::inputs() const {
  shapes();  // This finds mistakes before anything is allocated.
  return InputPlan(algorithm_, options_, buffers_).inputs();
}

Tensors Workload::prepare(const Kernel& kernel, const Tensors& inputs) const {
  return prepare_arguments(kernel, inputs, labels_);
}

}  // namespace weft
