#include "dsl/tools/measure/sizes.h"

#include <weft/describe.h>
#include <weft/number.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runtime/kernel/argument_shapes.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// An argument's dimension.
using Axis = std::pair<const Argument*, int>;
using Extents = std::map<Axis, std::int64_t>;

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

/// Whether the caller can choose this extent, itself or through its leader.
bool is_free(const Axis& axis, const Signature& signature) {
  const std::optional<Formula>& extent = dimension_of(leader_of(axis, signature)).extent;
  return !extent || axis_in(*extent, signature);
}

/// The axes that decide the outputs' extents.
std::set<Axis> output_leaders(const Signature& signature) {
  std::set<Axis> leaders;
  for (const Axis& axis : axes_of(signature, Argument::Kind::output)) leaders.insert(leader_of(axis, signature));
  return leaders;
}

/// The axes that the named inputs decide.
std::set<Axis> named_leaders(const Signature& signature, const SizeRequest& request) {
  std::set<Axis> leaders;
  for (const Axis& axis : axes_of(signature, Argument::Kind::input)) {
    if (request.named.contains(axis.first->name)) leaders.insert(leader_of(axis, signature));
  }
  return leaders;
}

/// The inputs that a size with no name could go to: those of the highest rank, among the free ones if there are any.
std::vector<const Argument*> unnamed_inputs(const Signature& signature, const SizeRequest& request) {
  std::map<std::pair<bool, std::size_t>, std::vector<const Argument*>> classes;
  const std::set<Axis> decided = named_leaders(signature, request);
  for (const Argument& input : signature) {
    if (input.kind != Argument::Kind::input || input.dimensions.empty() || request.named.contains(input.name)) continue;
    bool has_free = false;
    for (int d = 0; d < std::ssize(input.dimensions); ++d)
      has_free |= is_free({&input, d}, signature) && !decided.contains(leader_of({&input, d}, signature));
    classes[{has_free, input.dimensions.size()}].push_back(&input);
  }
  return classes.empty() ? std::vector<const Argument*>() : classes.rbegin()->second;
}

/// The axes that the numbers of B×M×N×K stand for, or of M×N×K if the output has no batch.
std::vector<Axis> product_axes(const Signature& signature) {
  const Argument* output = axes_of(signature, Argument::Kind::output)[0].first;
  std::vector<Axis> axes;
  for (int d = std::ssize(output->dimensions) - 1; d >= 0; --d) axes.push_back(leader_of({output, d}, signature));
  axes.push_back(*contracted_axis(signature));
  return axes;
}

/// Whether the inputs that decide M and N both have the contracted dimension. Under a gather or an attention they do
/// not, and M×N×K is then only one reading of a size.
bool is_plain_product(const Signature& signature) {
  const std::vector<Axis> axes = product_axes(signature), inputs = axes_of(signature, Argument::Kind::input);
  return std::all_of(axes.end() - 3, axes.end() - 1, [&](const Axis& side) {
    return std::ranges::any_of(inputs, [&](const Axis& axis) {
      return axis.first == side.first && leader_of(axis, signature) == axes.back();
    });
  });
}

Extents assign_attention(const PipelineInterface& pipeline, const Size& size) {
  if (size.size() < 4 || size.size() > 6) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit {}, which takes q, k and v", format_size(size), pipeline.name),
                "write BxHxTxD, the shape of q; add xG for the heads of k and v, and then xS for their tokens");
  }
  const Size shared = {size[0], size.size() > 4 ? size[4] : size[1], size.size() > 5 ? size[5] : size[2], size[3]};
  Extents extents;
  for (const std::string name : {"q", "k", "v"}) {
    for (int d = 0; d < 4; ++d) extents[{&pipeline[name], d}] = (name == "q" ? size : shared)[3 - d];
  }
  return extents;
}

Extents assign_product(const PipelineInterface& pipeline, const Size& size) {
  const std::vector<Axis> axes = product_axes(pipeline.signature);
  if (size.size() != 3 && size.size() != axes.size()) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit {}, a matrix product", format_size(size), pipeline.name),
                fmt::format("write MxNxK{}", axes.size() < 4 ? "" : " or BxMxNxK"));
  }
  Extents extents;
  for (std::size_t i = 0; i < size.size(); ++i) extents[axes[axes.size() - size.size() + i]] = size[i];
  return extents;
}

Extents assign_input(const PipelineInterface& pipeline, const Argument& input, const Size& size) {
  const std::size_t rank = input.dimensions.size();
  if (size.size() > rank || size.size() < std::min<std::size_t>(rank, 2)) {
    throw Error(Error::bad_argument,
                fmt::format("the size {} does not fit {}, whose input {} has {} dimensions", format_size(size),
                            pipeline.name, input.name, rank),
                rank == 0   ? "leave its size out"
                : rank == 1 ? "write one number"
                : rank == 2 ? "write WxH"
                : rank == 3 ? "write WxH or WxHxC"
                            : "write their extents, the innermost first, joined by x");
  }
  Extents extents;
  for (int d = 0; d < std::ssize(size); ++d) extents[{&input, d}] = size[d];
  return extents;
}

/// The extents that the size with no name sets.
Extents assign_size(const PipelineInterface& pipeline, const SizeRequest& request) {
  const std::vector<const Argument*> inputs = unnamed_inputs(pipeline.signature, request);
  if (request.size.empty() || inputs.empty()) return {};
  if (is_attention(pipeline)) return assign_attention(pipeline, request.size);
  if (is_matrix_product(pipeline)) return assign_product(pipeline, request.size);
  return assign_input(pipeline, *inputs.front(), request.size);
}

/// Chooses the extent of each input's dimension: from the request, else from its formula, else from its estimate.
class ExtentChooser {
 public:
  /// `sized` is a reading of the size with no name.
  ExtentChooser(const PipelineInterface& pipeline, const SizeRequest& request, const Extents& sized)
      : pipeline_(pipeline), request_(request), size_(request.size), assigned_(sized) {
    for (const auto& [name, size] : request.named) {
      for (const auto& [axis, extent] : assign_input(pipeline, pipeline[name], size)) {
        if (assigned_.emplace(axis, extent).first->second == extent) continue;
        fail("the size {} needs {} along dimension {} of {}, which is given as {}", format_size(size_),
             assigned_.at(axis), axis.second, name, format_size(size));
      }
    }
    for (const auto& [axis, extent] : Extents(assigned_)) size_leader(axis, extent);
    if (!request.sizes_outputs || sized.empty() || is_matrix_product(pipeline) || is_attention(pipeline)) return;
    for (const Axis& output : axes_of(pipeline.signature, Argument::Kind::output)) {
      const Axis leader = leader_of(output, pipeline.signature);
      const int d = std::min<int>(output.second, size_.size() - 1);
      if (leader.first->kind == Argument::Kind::input && !dimension_of(leader).extent &&
          output.second <= std::max(d, 1))
        assigned_.emplace(leader, size_[d]);
    }
  }

  ChosenShapes shapes() {
    Shapes shapes;
    for (const Argument& input : pipeline_.signature) {
      if (input.kind != Argument::Kind::input) continue;
      Size extents = of_input(input);
      // One channel, or a batch of one, that the size did not ask for is left out of the shape.
      const bool is_asked = request_.named.contains(input.name)
                                ? request_.named.at(input.name).size() == 3
                                : size_.size() >= (is_matrix_product(pipeline_) ? 4 : 3);
      if (extents.size() == 3 && extents[2] == 1 && !is_asked) extents.pop_back();
      shapes[input.name] = tensor_shape(input, extents);
    }
    for (const Argument& output : pipeline_.signature) {
      const Size extents = needs_size(output) ? of_output(output) : Size();
      if (!extents.empty()) shapes[output.name] = tensor_shape(output, extents);
    }
    return {shapes, guessed_};
  }

 private:
  /// Gives the axis that this one follows the largest extent that `extent` suffices for.
  void size_leader(const Axis& axis, std::int64_t extent) {
    const Axis leader = leader_of(axis, pipeline_.signature);
    if (assigned_.contains(leader) || !is_free(leader, pipeline_.signature)) return;
    const auto suffices = [&](std::int64_t candidate) {
      assigned_[leader] = candidate;
      return by_formula(axis).value_or(max_coordinate) <= extent;
    };
    const auto candidates = std::views::iota(1, static_cast<int>(max_coordinate));
    const auto largest = std::ranges::partition_point(candidates, suffices) - candidates.begin();
    assigned_[leader] = largest;
    if (largest == 0 || largest == std::ssize(candidates)) assigned_.erase(leader);
  }

  Size of_input(const Argument& input) {
    Size extents;
    for (int d = 0; d < std::ssize(input.dimensions); ++d) {
      const std::optional<std::int64_t> extent = of({&input, d});
      if (!extent) {
        throw Error(Error::bad_argument,
                    fmt::format("{} has no estimate of the size of {}", pipeline_.name, input.name),
                    fmt::format("give one with --size {0}=SIZE, or a file with -i {0}=FILE", input.name));
      }
      extents.push_back(*extent);
    }
    return extents;
  }

  /// Returns no extents if one of them neither follows from the inputs nor has an estimate.
  Size of_output(const Argument& output) {
    // Beside inputs whose size was made up, that of an output may be too.
    const bool may_guess = axes_of(pipeline_.signature, Argument::Kind::input).empty() ||
                           (size_.empty() && request_.named.empty() && !guessed_.empty());
    Size extents;
    for (int d = 0; d < std::ssize(output.dimensions); ++d) {
      const Dimension& dimension = output.dimensions[d];
      const auto extent = may_guess          ? of({&output, d})
                          : dimension.extent ? by_formula({&output, d})
                                             : dimension.estimate;
      if (extent.value_or(0) < 1) return {};
      extents.push_back(*extent);
    }
    return extents;
  }

  std::optional<std::int64_t> of(const Axis& axis) {
    if (assigned_.contains(axis)) return assigned_.at(axis);
    const Dimension& dimension = dimension_of(axis);
    const bool keeps_estimate =
        size_.empty() && request_.named.empty() && dimension.estimate && !dimension.extent_is_required;
    if (dimension.extent && !keeps_estimate && pending_.insert(axis).second) {
      const std::optional<std::int64_t> extent = by_formula(axis);
      pending_.erase(axis);
      if (extent) return std::max<std::int64_t>(*extent, 1);
    }
    return dimension.estimate ? dimension.estimate : guess(axis);
  }

  std::optional<std::int64_t> guess(const Axis& axis) {
    const auto& [buffer, d] = axis;
    if (d >= 2 && assigned_.contains({buffer, 0}) && !is_matrix_product(pipeline_) &&
        (request_.named.contains(buffer->name) || d >= std::ssize(size_))) {
      return 1;
    }
    if (d < 2 || !is_matrix_product(pipeline_)) guessed_.insert(buffer->name);
    if (!size_.empty()) return d < std::ssize(size_) ? size_[d] : 1;
    // A usual size suits the data, but not a filter or a table beside it.
    const std::vector<const Argument*> data = unnamed_inputs(pipeline_.signature, {});
    if (!output_leaders(pipeline_.signature).contains(axis) && axis != contracted_axis(pipeline_.signature) &&
        (data.empty() || buffer != data.front())) {
      return std::nullopt;
    }
    return buffer->dimensions.size() > 3 ? 32 : d < 2 ? 1024 : is_matrix_product(pipeline_) ? 1 : 3;
  }

  std::optional<std::int64_t> by_formula(const Axis& axis) {
    return evaluate(*dimension_of(axis).extent, [&](const Formula& part) { return read(part); });
  }

  std::optional<std::int64_t> read(const Formula& part) {
    const Argument& argument = pipeline_[part.argument];
    if (part.op == Formula::Op::extent) return of({&argument, part.value});
    if (part.op == Formula::Op::min) return 0;
    const Tensors& scalars = request_.scalars;
    const std::optional<double> value =
        scalars.contains(part.argument) ? scalars.at(part.argument).get({}) : argument.default_value;
    if (part.op != Formula::Op::scalar || !value || !(std::abs(*value) <= max_coordinate)) return std::nullopt;
    return static_cast<std::int64_t>(*value);
  }

  const PipelineInterface& pipeline_;
  const SizeRequest& request_;
  const Size& size_;
  Extents assigned_;
  std::set<Axis> pending_;  ///< Constraints may refer to each other, or to themselves.
  std::set<std::string> guessed_;
};

/// Infinite if some extent has no estimate.
double estimated_volume(const Argument& buffer) {
  double volume = 1;
  for (const Dimension& dimension : buffer.dimensions)
    volume *= dimension.estimate ? static_cast<double>(*dimension.estimate) : HUGE_VAL;
  return volume;
}

/// The flags that give these shapes, but for the inputs that are named already or that follow others.
std::string flags_for(const PipelineInterface& pipeline, const SizeRequest& request, const Shapes& shapes) {
  std::string flags;
  const Argument* last = nullptr;
  for (const Axis& axis : axes_of(pipeline.signature, Argument::Kind::input)) {
    const std::string& name = axis.first->name;
    if (axis.first == last || request.named.contains(name) || !is_free(axis, pipeline.signature)) continue;
    if (leader_of(axis, pipeline.signature) != axis) continue;
    last = axis.first;
    flags += fmt::format(" --size {}={}", name, format_size(extents_of(*last, shapes.at(name))));
  }
  return flags;
}

/// For a pipeline with no input buffer: the outputs of the highest rank, at the size given.
Shapes shapes_of_outputs(const Signature& signature, const Size& size) {
  Shapes shapes;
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
    : name(algorithm.name()), signature(weft::signature(algorithm)), algorithm(algorithm) {}

const Argument& PipelineInterface::operator[](const std::string& argument) const { return named(signature, argument); }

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

std::vector<Dimension> sized_dimensions(const PipelineInterface& pipeline) {
  const Signature& arguments = pipeline.signature;
  if (is_attention(pipeline)) return {pipeline["q"].dimensions.rbegin(), pipeline["q"].dimensions.rend()};
  std::vector<Dimension> dimensions;
  if (is_matrix_product(pipeline)) {
    std::ranges::transform(product_axes(arguments), std::back_inserter(dimensions), dimension_of);
    return dimensions;
  }
  if (const auto inputs = unnamed_inputs(arguments, {}); !inputs.empty()) return inputs.front()->dimensions;
  const std::vector<Axis> outputs = axes_of(arguments, Argument::Kind::output);
  return outputs.empty() ? dimensions : std::ranges::max(outputs, {}, &Axis::second).first->dimensions;
}

Size extents_of(const Argument& argument, const Shape& shape) {
  Size extents;
  for (int d = 0; d < std::ssize(argument.dimensions); ++d) {
    const int axis = axis_of(argument, static_cast<int>(shape.size()), d);
    extents.push_back(axis < 0 ? 1 : shape[axis]);
  }
  return extents;
}

ChosenShapes choose_shapes(const PipelineInterface& pipeline, const SizeRequest& request) {
  ChosenShapes chosen = ExtentChooser(pipeline, request, assign_size(pipeline, request)).shapes();
  if (!axes_of(pipeline.signature, Argument::Kind::input).empty()) return chosen;
  for (const auto& [name, shape] : shapes_of_outputs(pipeline.signature, request.size)) {
    chosen.shapes[name] = shape;
    chosen.guessed.erase(name);
  }
  return chosen;
}

Shapes input_shapes(const PipelineInterface& pipeline, const Size& size, const Tensors& scalars) {
  return choose_shapes(pipeline, {.size = size, .scalars = scalars}).shapes;
}

void check_one_reading(const PipelineInterface& pipeline, const SizeRequest& request) {
  const Signature& arguments = pipeline.signature;
  const Extents first = assign_size(pipeline, request);
  if (first.empty() || is_attention(pipeline)) return;
  std::set<Axis> decided = named_leaders(arguments, request);
  if (!is_matrix_product(pipeline)) {
    for (const auto& [axis, extent] : first) decided.insert(leader_of(axis, arguments));
  } else if (is_plain_product(arguments)) {
    for (const Axis& axis : product_axes(arguments)) decided.insert(axis);
  }
  const std::set<Axis> leaders = output_leaders(arguments);
  const std::vector<const Argument*> inputs = unnamed_inputs(arguments, request);

  std::vector<Shapes> readings = {ExtentChooser(pipeline, request, first).shapes().shapes};
  for (const Argument* input : inputs) {
    if (request.size.size() > input->dimensions.size()) break;
    const Extents other = assign_input(pipeline, *input, request.size);
    const auto is_own = [&](const Axis& axis) {
      return is_free(axis, arguments) && leader_of(axis, arguments) == axis && !decided.contains(axis);
    };
    const auto is_leader = [&](const Axis& axis) { return is_own(axis) && leaders.contains(axis); };
    // A filter or a table that is smaller than the data is not what a size is meant for.
    const bool is_minor = estimated_volume(*input) < estimated_volume(*inputs.front()) &&
                          std::ranges::none_of(std::views::keys(other), is_leader);
    if (is_minor || std::ranges::none_of(std::views::keys(other), is_own)) continue;
    const Shapes shapes = ExtentChooser(pipeline, request, other).shapes().shapes;
    if (std::ranges::count(readings, shapes) == 0) readings.push_back(shapes);
  }
  if (readings.size() == 1) return;
  std::string cause =
      fmt::format("the size {} fits {} in {} ways:", format_size(request.size), pipeline.name, readings.size());
  for (const Shapes& shapes : readings) cause += "\n " + flags_for(pipeline, request, shapes);
  throw Error(Error::bad_argument, cause, "name the input that each size is for");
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
