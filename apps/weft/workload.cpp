#include "apps/weft/workload.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "dsl/kernel/algorithm/describe.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/compile/generator_file.h"
#include "dsl/tools/export/export.h"
#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/descriptor.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft::cli {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// While it lives, standard output goes to standard error, since what a generator prints is not a command's result.
class DivertedOutput {
 public:
  DivertedOutput() { point_at(STDERR_FILENO); }
  DivertedOutput(const DivertedOutput&) = delete;
  DivertedOutput& operator=(const DivertedOutput&) = delete;
  ~DivertedOutput() { point_at(saved_.get()); }

 private:
  static void point_at(int descriptor) {
    std::fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
  }

  const Descriptor saved_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
};

std::string find_generator(const Options& options) {
  if (!is_generator_file(options.pipeline)) {
    if (!options.includes.empty()) fail("-I is for a generator's file, and {} is not one", options.pipeline);
    return options.pipeline;
  }
  const DivertedOutput diverted;
  return load_generator_file(options.pipeline, options.includes);
}

Target checked_target(const Options& options, bool will_run) {
  Target target(options.target, options.arch);
  if (will_run && target.api() == Target::Api::cuda) gpu_info();
  return target;
}

template <class Number>
bool parse_into(const std::string& text, const Tensor& scalar) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), *scalar.data<Number>());
  return error == std::errc() && end == text.data() + text.size();
}

/// In the widest type of its kind. The kernel checks that the value fits its own.
Tensor parse_scalar(const std::string& name, const std::string& given) {
  const std::string text = given == "true" ? "1" : given == "false" ? "0" : given;
  if (Tensor scalar(DType::i64, {}); parse_into<std::int64_t>(text, scalar)) return scalar;
  if (Tensor scalar(DType::u64, {}); parse_into<std::uint64_t>(text, scalar)) return scalar;
  if (Tensor scalar(DType::f64, {}); parse_into<double>(text, scalar)) return scalar;
  fail("-D {}={}: the value is not a number", name, given);
}

}  // namespace

std::map<std::string, std::string> parse_defines(const std::vector<std::string>& defines) {
  std::map<std::string, std::string> values;
  for (const std::string& define : defines) {
    const std::size_t equals = define.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw Error(Error::bad_argument, fmt::format("-D {} gives no value", define), "write -D NAME=VALUE");
    values[define.substr(0, equals)] = define.substr(equals + 1);
  }
  return values;
}

std::optional<DType> requested_type(const Options& options) {
  if (options.type.empty()) return std::nullopt;
  const std::optional<DType> type = parse_dtype(options.type);
  if (!type)
    throw Error(Error::bad_argument, fmt::format("'{}' is not a type", options.type),
                "use u8, u16, i32, f16, bf16, f32, f64 or the like");
  return type;
}

Size requested_size(const Options& options) {
  if (options.size.empty()) return {};
  if (!options.inputs.empty())
    throw Error(Error::bad_argument, "--size makes random inputs, so it cannot go with -i", "give one or the other");
  return parse_size(options.size);
}

bool has_size(const Options& options) {
  return !options.size.empty() || !options.inputs.empty() || !options.output_sizes.empty();
}

std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& kind) {
  std::map<std::string, std::string> files;
  std::vector<std::string> unnamed;
  for (const std::string& text : given) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    const bool is_path = name.find('/') != std::string::npos || std::filesystem::exists(text);
    if (equals == std::string::npos || (!contains(names, name) && is_path)) {
      unnamed.push_back(text);
    } else if (!contains(names, name)) {
      throw Error(Error::bad_argument, fmt::format("there is no {} called '{}'", kind, name),
                  suggest(name, names, kind + "s"));
    } else if (!files.emplace(name, text.substr(equals + 1)).second) {
      fail("the {} {} is given twice", kind, name);
    }
  }
  for (const std::string& file : unnamed) {
    const auto free = std::ranges::find_if(names, [&](const std::string& name) { return !files.contains(name); });
    if (free == names.end())
      throw Error(Error::bad_argument, fmt::format("{} is one {} too many", file, kind),
                  fmt::format("the {}s are {}", kind, fmt::join(names, ", ")));
    files[*free] = file;
  }
  return files;
}

void check_defines(const std::vector<std::string>& defines, const std::vector<std::string>& known) {
  std::vector<std::string> usual = known;
  std::erase_if(usual, [](const std::string& name) { return name.find('.') != std::string::npos; });
  for (const auto& [name, value] : parse_defines(defines)) {
    if (contains(known, name)) continue;
    throw Error(Error::bad_argument,
                fmt::format("-D {}={}: neither the pipeline nor the schedule has a parameter {}", name, value, name),
                usual.empty() ? "" : suggest(name, usual, "parameters"));
  }
}

std::vector<std::string> output_names(const Algorithm& algorithm) {
  return argument_names(signature(algorithm), Argument::Kind::output);
}

std::vector<std::string> argument_names(const Signature& arguments, Argument::Kind kind) {
  std::vector<std::string> names;
  for (const Argument& argument : arguments) {
    if (argument.kind == kind) names.push_back(argument.name);
  }
  return names;
}

std::map<std::string, Shape> requested_outputs(const Options& options, const Signature& arguments) {
  // The elements of a Tuple have one size, which may be given under the output's name.
  std::vector<std::string> sizes = options.output_sizes;
  std::vector<std::string> names = argument_names(arguments, Argument::Kind::output);
  for (std::string& size : sizes) {
    const std::size_t equals = size.find('=');
    if (equals != std::string::npos && contains(names, size.substr(0, equals) + ".0")) size.insert(equals, ".0");
  }
  // A size with no name is for an output that needs one.
  const auto argument = [&](const std::string& name) { return *std::ranges::find(arguments, name, &Argument::name); };
  std::ranges::stable_partition(names, [&](const std::string& name) { return needs_size(argument(name)); });
  std::map<std::string, Shape> shapes;
  for (const auto& [name, size] : assign_files(sizes, names, "output"))
    shapes[name] = output_shape(argument(name), parse_size(size));
  return shapes;
}

Tensors defined_scalars(const Options& options, const Signature& arguments) {
  const std::map<std::string, std::string> defines = parse_defines(options.defines);
  Tensors scalars;
  for (const Argument& argument : arguments) {
    const bool given = argument.kind == Argument::Kind::scalar && defines.contains(argument.name);
    if (given) scalars[argument.name] = parse_scalar(argument.name, defines.at(argument.name));
  }
  return scalars;
}

Workload::Workload(const Options& options, bool will_run)
    : options_(options),
      defines_(parse_defines(options.defines)),
      size_(requested_size(options)),
      target_(checked_target(options, will_run)),
      generator_(find_generator(options)),
      algorithm_(build_algorithm()) {
  pictures_.match(signature(algorithm_), options.outputs);
  files_ = pictures_.for_kernel(std::move(files_));
  if (!files_.empty()) shapes();
  if (!size_.empty()) note_estimated_outputs();
  if (has_own_schedule()) note_images_by_name();
}

void Workload::note_images_by_name() const {
  for (const Argument& input : signature(algorithm_)) {
    const auto file = files_.find(input.name);
    if (file == files_.end() || file->second.rank() != 3 || pictures_.was_read(input.name)) continue;
    if (!input.is_image || declares_channels(input)) continue;
    fmt::print(stderr,
               "note: {}, {}, is taken as H×W×C because a Var is named as a channel; an estimate of 3 for its last "
               "dimension confirms that, and another name for the Var makes it C×H×W\n",
               labels_.at(input.name), describe(file->second));
  }
}

void Workload::note_estimated_outputs() const {
  const Signature& arguments = signature(algorithm_);
  if (argument_names(arguments, Argument::Kind::input).empty()) return;
  for (const Argument& output : arguments) {
    if (!needs_size(output) || requested_outputs(options_, arguments).contains(output.name)) continue;
    const std::map<std::string, Shape> chosen = input_shapes(algorithm_, size_, scalars());
    if (!chosen.contains(output.name)) continue;
    fmt::print(stderr,
               "note: --size does not decide {}, so by its estimates it is {}; --output-size sets another size\n",
               output.name, describe(output.type, chosen.at(output.name)));
  }
}

Algorithm Workload::build_algorithm() {
  const DivertedOutput diverted;
  const std::string& name = generator_;
  const auto rehearse = [&](const std::function<void()>& work) {
    if (is_generator_file(options_.pipeline)) try_user_code(options_.pipeline, work);
  };
  rehearse([&] { generator_param_names(name); });
  GeneratorOptions generator{.target = target_};
  for (const std::string& param : generator_param_names(name)) {
    if (defines_.contains(param)) generator.params[param] = defines_.at(param);
  }
  generator.type = requested_type(options_).value_or(generator.type);

  rehearse([&] { generator_input_names(name, generator); });
  std::string inputs = options_.type.empty() ? "" : "\n  --type is " + options_.type;
  for (const auto& [input, path] : assign_files(options_.inputs, generator_input_names(name, generator), "input")) {
    const Tensor& tensor = files_[input] = pictures_.read(input, path);
    if (!options_.type.empty() && tensor.type() != generator.type) {
      throw Error(Error::bad_argument,
                  fmt::format("{} is {}, but --type says {}", path, describe(tensor), options_.type),
                  "element types follow the files, so leave --type out");
    }
    labels_[input] = fmt::format("{} ({})", input, path);
    generator.types[input] = tensor.type();
    generator.ranks[input] = tensor.rank();
    inputs += fmt::format("\n  {} is {}", labels_[input], describe(tensor));
  }
  rehearse([&] { static_cast<void>(Algorithm(name, generator)); });
  try {
    return Algorithm(name, generator);
  } catch (const Error& error) {
    throw error.with_cause(error.cause() + inputs);
  }
}

ScheduleContext Workload::context() const { return schedule_context(algorithm_, target_, defines_); }

NamedSchedule Workload::find(const std::string& name) const {
  if (!has_own_schedule()) return find_schedule(options_.pipeline, name, context());
  if (name == "default" || name == own_name) return {name, own_schedule(algorithm_)};
  if (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(name)) {
    throw Error(Error::bad_argument, fmt::format("there is no schedule file '{}'", name),
                fmt::format("name a file, or {} for the generator's own schedule", own_name));
  }
  return {name, ScheduleFile::read(name)};
}

bool Workload::has_own_schedule() const { return is_generator_file(options_.pipeline); }

std::vector<NamedSchedule> Workload::shipped() const {
  return has_own_schedule() ? std::vector<NamedSchedule>() : shipped_schedules(options_.pipeline);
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

std::vector<NamedSchedule> Workload::schedules(bool all_by_default) const {
  std::vector<NamedSchedule> schedules;
  schedules.reserve(options_.schedules.size());
  for (const std::string& name : options_.schedules) schedules.push_back(find(name));
  if (schedules.empty()) {
    schedules = has_own_schedule() ? std::vector{find(own_name)} : applicable_schedules(options_.pipeline, context());
    if (!all_by_default) schedules.erase(schedules.begin() + 1, schedules.end());
  }
  check_defines(options_.defines, parameter_names(schedules));
  return schedules;
}

NamedSchedule Workload::schedule() const {
  if (options_.schedules.size() > 1)
    throw Error(Error::bad_argument, "this command takes one schedule", "weft compare takes several");
  return schedules(/*all_by_default=*/false).front();
}

Kernel Workload::compile(const NamedSchedule& schedule) const {
  return weft::compile(algorithm_, schedule.file.evaluate(context()), target_);
}

std::map<std::string, Shape> Workload::shapes() const {
  std::map<std::string, Shape> shapes = requested_outputs(options_, signature(algorithm_));
  for (const auto& [name, tensor] : files_) shapes[name] = tensor.shape();
  if (options_.inputs.empty()) shapes.merge(input_shapes(algorithm_, size_, scalars()));
  for (const Argument& argument : signature(algorithm_)) {
    if (argument.kind == Argument::Kind::scalar && !argument.default_value && !defines_.contains(argument.name)) {
      throw Error(Error::bad_argument, fmt::format("the scalar {} has no default or estimate", argument.name),
                  fmt::format("give it with -D {}=VALUE", argument.name));
    }
    if (!needs_size(argument) || shapes.contains(argument.name)) continue;
    Size example;
    for (const Dimension& dimension : argument.dimensions) example.push_back(dimension.estimate.value_or(256));
    throw Error(
        Error::bad_argument,
        fmt::format("the output {} needs a size: no constraint, bound or index ties it to an input", argument.name),
        fmt::format("give it, as in --output-size {}={}", argument.name, format_size(example)));
  }
  shapes.merge(infer_output_shapes(signature(algorithm_), shapes, scalars(), labels_));
  return shapes;
}

Tensors Workload::scalars() const { return defined_scalars(options_, signature(algorithm_)); }

Tensors Workload::take_inputs() {
  const std::map<std::string, Shape> requested = requested_outputs(options_, signature(algorithm_));
  shapes();  // Which finds mistakes before anything is allocated.
  Tensors inputs =
      options_.inputs.empty() ? random_inputs(algorithm_, size_, /*seed=*/1, scalars()) : std::move(files_);
  for (const Argument& argument : signature(algorithm_)) {
    if (requested.contains(argument.name))
      inputs[argument.name] = shape_only(argument.type, requested.at(argument.name));
  }
  inputs.merge(scalars());
  return inputs;
}

Tensors Workload::prepare(const Kernel& kernel, const Tensors& given) const {
  return prepare_arguments(kernel, given, labels_);
}

}  // namespace weft::cli
