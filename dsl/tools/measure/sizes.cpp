#include "dsl/tools/measure/sizes.h"

#include <weft/describe.h>
#include <weft/number.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <span>

#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// An argument's dimension.
using Axis = std::pair<const Argument*, int>;

const Argument& named(const Signature& signature, const std::string& name) {
  return *std::ranges::find(signature, name, &Argument::name);
}

const Dimension& dimension_of(const Axis& axis) { return axis.first->dimensions[axis.second]; }

/// Returns the first dimension whose extent a formula reads.
std::optional<Axis> axis_in(const Formula& formula, const Signature& signature) {
  if (formula.op == Formula::Op::extent) return Axis{&named(signature, formula.argument), formula.value};
  for (const Formula& operand : formula.operands) {
    if (const auto axis = axis_in(operand, signature)) return axis;
  }
  return std::nullopt;
}

/// Follows the extent formulas to the dimension that decides this one's extent.
Axis leader_of(Axis axis, const Signature& signature) {
  for (std::set<Axis> seen; seen.insert(axis).second && dimension_of(axis).extent;) {
    axis = axis_in(*dimension_of(axis).extent, signature).value_or(axis);
  }
  return axis;
}

std::vector<Axis> axes_of(const Signature& signature, Argument::Kind kind) {
  std::vector<Axis> axes;
  for (const Argument& argument : signature) {
    for (int d = 0; argument.kind == kind && d < std::ssize(argument.dimensions); ++d) axes.emplace_back(&argument, d);
  }
  return axes;
}

std::optional<Axis> contracted_axis(const Signature& signature) {
  const std::vector<Axis> outputs = axes_of(signature, Argument::Kind::output);
  if (outputs.empty() || outputs[0].first->dimensions.size() < 2 || outputs[0].first->dimensions.size() > 3)
    return std::nullopt;
  if (leader_of(outputs[0], signature).first == leader_of(outputs[1], signature).first) return std::nullopt;
  for (const Axis& axis : axes_of(signature, Argument::Kind::input)) {
    const Axis leader = leader_of(axis, signature);
    const auto follows = [&](const Axis& output) { return leader_of(output, signature) == leader; };
    const bool is_input = leader.first->kind == Argument::Kind::input;
    if (is_input && leader.first != axis.first && std::ranges::none_of(outputs, follows)) return leader;
  }
  return std::nullopt;
}

std::map<Axis, std::int64_t> assign_attention(const PipelineInterface& pipeline, const Size& size) {
  if (size.size() < 4 || size.size() > 6) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit {}, which takes q, k and v", format_size(size), pipeline.name),
                "write BxHxTxD, the shape of q; add xG for the heads of k and v, and then xS for their tokens");
  }
  const Size shared = {size[0], size.size() > 4 ? size[4] : size[1], size.size() > 5 ? size[5] : size[2], size[3]};
  std::map<Axis, std::int64_t> extents;
  for (const std::string name : {"q", "k", "v"}) {
    for (int d = 0; d < 4; ++d) extents[{&named(pipeline.signature, name), d}] = (name == "q" ? size : shared)[3 - d];
  }
  return extents;
}

/// Assigns the extents of a size to the dimensions that decide the others.
std::map<Axis, std::int64_t> assign(const PipelineInterface& pipeline, const Size& size) {
  const Signature& arguments = pipeline.signature;
  std::map<Axis, std::int64_t> extents;
  if (size.empty()) return extents;
  if (is_attention(pipeline)) return assign_attention(pipeline, size);
  if (const std::optional<Axis> k = contracted_axis(arguments)) {
    const Argument* output = axes_of(arguments, Argument::Kind::output)[0].first;
    if (size.size() != 3 && (size.size() != 4 || output->dimensions.size() < 3)) {
      throw Error(Error::bad_argument,
                  fmt::format("the size {} does not fit {}, a matrix product", format_size(size), pipeline.name),
                  fmt::format("write MxNxK{}", output->dimensions.size() < 3 ? "" : " or BxMxNxK"));
    }
    extents[*k] = size.back();
    for (int d = 0; d + 1 < std::ssize(size); ++d)
      extents[leader_of({output, d}, arguments)] = size[size.size() - 2 - d];
    return extents;
  }
  // The size is that of the first input with as many dimensions as any.
  const std::vector<Axis> inputs = axes_of(arguments, Argument::Kind::input);
  if (inputs.empty()) return extents;
  const Argument* main = std::ranges::max(inputs, {}, &Axis::second).first;
  const std::size_t rank = main->dimensions.size();
  if (size.size() > rank || size.size() < std::min<std::size_t>(rank, 2)) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit {}, whose input {} has {} dimensions", format_size(size),
                            pipeline.name, main->name, rank),
                fmt::format("write {}", rank == 1   ? "one number"
                                        : rank == 2 ? "WxH"
                                        : rank == 3 ? "WxH or WxHxC"
                                                    : "their extents, the innermost first, joined by x"));
  }
  for (int d = 0; d < std::ssize(size); ++d) extents[leader_of({main, d}, arguments)] = size[d];
  return extents;
}

/// Chooses the extent of each input's dimension: from the size, else from its formula, else from its estimate.
class ExtentChooser {
 public:
  ExtentChooser(const PipelineInterface& pipeline, const Size& size, const Tensors& scalars)
      : arguments_(pipeline.signature), size_(size), scalars_(scalars), assigned_(assign(pipeline, size)) {}

  std::optional<std::int64_t> of(const Axis& axis) {
    if (assigned_.contains(axis)) return assigned_.at(axis);
    const Dimension& dimension = dimension_of(axis);
    const bool keeps_estimate = size_.empty() && dimension.estimate && !dimension.extent_is_required;
    if (dimension.extent && !keeps_estimate && pending_.insert(axis).second) {
      const auto extent = evaluate(*dimension.extent, [&](const Formula& part) { return read(part); });
      pending_.erase(axis);
      if (extent) return std::max<std::int64_t>(*extent, 1);
    }
    if (dimension.estimate || size_.empty()) return dimension.estimate;
    return axis.second < std::ssize(size_) ? size_[axis.second] : 1;
  }

  /// Returns no extents if one of them neither follows from the inputs nor has an estimate.
  std::vector<std::int64_t> of_output(const Argument& output) {
    std::vector<std::int64_t> extents;
    for (const Dimension& dimension : output.dimensions) {
      const std::optional<std::int64_t> extent =
          dimension.extent ? evaluate(*dimension.extent, [&](const Formula& part) { return read(part); })
                           : dimension.estimate;
      if (extent.value_or(0) < 1) return {};
      extents.push_back(*extent);
    }
    return extents;
  }

 private:
  std::optional<std::int64_t> read(const Formula& part) {
    const Argument& argument = named(arguments_, part.argument);
    if (part.op == Formula::Op::extent) return of({&argument, part.value});
    if (part.op == Formula::Op::min) return 0;
    const std::optional<double> value =
        scalars_.contains(part.argument) ? scalars_.at(part.argument).get({}) : argument.default_value;
    if (part.op != Formula::Op::scalar || !value || !(std::abs(*value) <= max_coordinate)) return std::nullopt;
    return static_cast<std::int64_t>(*value);
  }

  const Signature& arguments_;
  const Size& size_;
  const Tensors& scalars_;
  const std::map<Axis, std::int64_t> assigned_;
  std::set<Axis> pending_;  ///< Constraints may refer to each other, or to themselves.
};

/// An f32 image gets no negative values, since a filter that divides by a sum of pixels relies on that.
Tensor random_input(const Argument& input, const Shape& shape, std::uint64_t seed) {
  Tensor tensor = Tensor::random(input.type, shape, seed);
  if (input.is_image && input.type == DType::f32) {
    for (float& value : std::span(tensor.data<float>(), tensor.size())) value = std::abs(value);
  }
  return tensor;
}

/// For a pipeline with no input buffer: the outputs of the highest rank, at the size given.
std::map<std::string, Shape> shapes_of_outputs(const Signature& signature, const Size& size) {
  std::map<std::string, Shape> shapes;
  const std::vector<Axis> outputs = axes_of(signature, Argument::Kind::output);
  if (outputs.empty() || size.empty()) return shapes;
  const int last = std::ranges::max(outputs, {}, &Axis::second).second;
  for (const auto& [output, d] : outputs) {
    if (d == last) shapes[output->name] = output_shape(*output, size);
  }
  return shapes;
}

}  // namespace

PipelineInterface::PipelineInterface(const Algorithm& algorithm)
    : name(algorithm.name()), signature(weft::signature(algorithm)) {}

Size parse_size(const std::string& text) {
  Size size;
  for (std::size_t at = 0, end = 0; end != std::string::npos; at = end + 1) {
    end = text.find_first_of("xX", at);
    const std::int32_t extent = parse_number<std::int32_t>(text.substr(at, end - at)).value_or(0);
    if (extent < 1) {
      throw Error(Error::bad_argument, fmt::format("'{}' is not a size", text),
                  "join numbers from 1 to 2147483647 with x, as in 640x480");
    }
    size.push_back(extent);
  }
  return size;
}

std::string format_size(const Size& size) { return fmt::format("{}", fmt::join(size, "x")); }

bool is_matrix_product(const PipelineInterface& pipeline) { return contracted_axis(pipeline.signature).has_value(); }

bool is_attention(const PipelineInterface& pipeline) {
  const auto is_operand = [](const Argument& input) {
    return input.kind == Argument::Kind::input && input.dimensions.size() == 4 &&
           (input.name == "q" || input.name == "k" || input.name == "v");
  };
  if (std::ranges::count_if(pipeline.signature, is_operand) != 3) return false;
  using enum Formula::Op;
  const Formula own{extent, 2, "q"}, shared{extent, 2, "k"};
  return named(pipeline.signature, "q").dimensions[2].extent ==
         Formula{.op = mul, .operands = {{.op = div, .operands = {own, shared}}, shared}};
}

Shape output_shape(const Argument& output, const Size& size) {
  Size extents = size;
  for (std::size_t d = size.size(); d < output.dimensions.size(); ++d) {
    const std::optional<Formula>& extent = output.dimensions[d].extent;
    if (!extent || extent->op != Formula::Op::constant) break;
    extents.push_back(extent->value);
  }
  if (extents.size() != output.dimensions.size() && (extents.size() != 2 || output.dimensions.size() != 3)) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit the output {}, of rank {}", format_size(size), output.name,
                            output.dimensions.size()),
                "join its extents with x, the innermost first");
  }
  return tensor_shape(output, extents);
}

bool needs_size(const Argument& argument) {
  return argument.kind == Argument::Kind::output &&
         std::ranges::any_of(argument.dimensions, [](const Dimension& dimension) { return !dimension.extent; });
}

std::map<std::string, Shape> input_shapes(const PipelineInterface& pipeline, const Size& size, const Tensors& scalars) {
  const Signature& arguments = pipeline.signature;
  ExtentChooser chosen(pipeline, size, scalars);
  std::map<std::string, Shape> shapes;
  if (axes_of(arguments, Argument::Kind::input).empty()) shapes = shapes_of_outputs(arguments, size);
  for (const Argument& input : arguments) {
    if (input.kind != Argument::Kind::input) continue;
    std::vector<std::int64_t> extents;
    for (int d = 0; d < std::ssize(input.dimensions); ++d) {
      const std::optional<std::int64_t> extent = chosen.of({&input, d});
      if (!extent) {
        throw Error(Error::bad_argument, fmt::format("{} has no estimate of the size of {}", pipeline.name, input.name),
                    "give one with --size, or a file with -i");
      }
      extents.push_back(*extent);
    }
    // One channel, or a batch of one, that the size did not ask for is left out of the shape.
    const std::size_t full_size = is_matrix_product(pipeline) ? 4 : 3;
    if (extents.size() == 3 && extents[2] == 1 && size.size() < full_size) extents.pop_back();
    shapes[input.name] = tensor_shape(input, extents);
  }
  for (const Argument& output : arguments) {
    if (!needs_size(output) || shapes.contains(output.name)) continue;
    if (const auto extents = chosen.of_output(output); !extents.empty())
      shapes[output.name] = tensor_shape(output, extents);
  }
  return shapes;
}

Tensors random_inputs(const PipelineInterface& pipeline, const Size& size, std::uint64_t seed, const Tensors& scalars) {
  Tensors inputs;
  for (const auto& [name, shape] : input_shapes(pipeline, size, scalars)) {
    const Argument& argument = named(pipeline.signature, name);
    inputs[name] = argument.kind == Argument::Kind::output ? shape_only(argument.type, shape)
                                                           : random_input(argument, shape, seed * 1000 + inputs.size());
  }
  return inputs;
}

double product_flops(const PipelineInterface& pipeline, const Tensors& arguments) {
  const std::optional<Axis> k = contracted_axis(pipeline.signature);
  if (!k || k->first->is_image) return 0;
  const Shape& operand = arguments.at(k->first->name).shape();
  const Tensor& output = arguments.at(axes_of(pipeline.signature, Argument::Kind::output)[0].first->name);
  const bool left_out = k->second >= std::ssize(operand);
  // Each other input that shares the contracted dimension makes one product.
  const auto products = std::ranges::count_if(
      axes_of(pipeline.signature, Argument::Kind::input),
      [&](const Axis& axis) { return axis.first != k->first && leader_of(axis, pipeline.signature) == *k; });
  return 2.0 * static_cast<double>(products * output.size()) * (left_out ? 1 : operand[operand.size() - 1 - k->second]);
}

}  // namespace weft
