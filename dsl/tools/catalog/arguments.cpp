#include "dsl/tools/catalog/arguments.h"

#include <weft/number.h>

#include <algorithm>

#include "dsl/tools/measure/sizes.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

template <class Number>
bool parse_into(const std::string& text, const Tensor& scalar) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (number) *scalar.data<Number>() = *number;
  return number.has_value();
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

void require_device(const Target& target) {
  if (target.api() == Target::Api::cuda) gpu_info();
}

void check_sizes(const WorkloadOptions& options) {
  // The parser holds the one rule for an extent's range.
  if (!options.size.empty()) parse_size(format_size(options.size));
  for (const auto& [name, size] : options.input_sizes) parse_size(format_size(size));
}

void check_defines(const WorkloadOptions& options, const std::vector<std::string>& known) {
  std::vector<std::string> usual = known;
  std::erase_if(usual, [](const std::string& name) { return name.find('.') != std::string::npos; });
  for (const auto& [name, value] : options.defines) {
    if (contains(known, name)) continue;
    throw Error(Error::bad_argument,
                fmt::format("-D {}={}: neither the pipeline nor the schedule has a parameter {}", name, value, name),
                usual.empty() ? "" : suggest(name, usual, "parameters"));
  }
}

std::vector<std::string> argument_names(const Signature& arguments, Argument::Kind kind) {
  std::vector<std::string> names;
  for (const Argument& argument : arguments) {
    if (argument.kind == kind) names.push_back(argument.name);
  }
  return names;
}

std::map<std::string, Shape> requested_outputs(const WorkloadOptions& options, const Signature& arguments) {
  std::vector<std::string> names = argument_names(arguments, Argument::Kind::output);
  std::vector<std::string> sizes;
  for (const auto& [name, size] : options.output_sizes) {
    // The elements of a Tuple have one size, which may be given under the output's name.
    const std::string output = contains(names, name + ".0") ? name + ".0" : name;
    sizes.push_back((output.empty() ? "" : output + "=") + format_size(size));
  }
  // A size with no name is for an output that needs one.
  const auto argument = [&](const std::string& name) { return *std::ranges::find(arguments, name, &Argument::name); };
  std::ranges::stable_partition(names, [&](const std::string& name) { return needs_size(argument(name)); });
  std::map<std::string, Shape> shapes;
  for (const auto& [name, size] : assign_files(sizes, names, "output"))
    shapes[name] = output_shape(argument(name), parse_size(size));
  return shapes;
}

Tensors given_scalars(const WorkloadOptions& options, const Signature& arguments) {
  Tensors scalars;
  for (const std::string& name : argument_names(arguments, Argument::Kind::scalar)) {
    if (options.inputs.contains(name)) scalars[name] = options.inputs.at(name);
    if (!options.defines.contains(name)) continue;
    if (scalars.contains(name)) fail("the scalar {} is given twice", name);
    scalars[name] = parse_scalar(name, options.defines.at(name));
  }
  return scalars;
}

Tensor copy_of(const Tensor& tensor) {
  Tensor copy(tensor.type(), tensor.shape(), tensor.device());
  copy.copy_from(tensor);
  return copy;
}

}  // namespace weft
