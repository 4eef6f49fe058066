#include "dsl/measure/sizes.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <set>

#include "dsl/algorithm/describe.h"
#include "runtime/fail.h"
#include "runtime/shapes.h"

namespace weft {
namespace {

/// An argument's dimension.
using Axis = std::pair<const Argument*, int>;

const Argument& named(const Signature& signature, const std::string& name) {
  return *std::ranges::find(signature, name, &Argument::name);
}

const Dimension& dimension_of(const Axis& axis) { return axis.first->dimensions[axis.second]; }

/// The first other dimension that a formula reads.
std::optional<Axis> axis_in(const Formula& formula, const Signature& signature) {
  if (formula.op == Formula::Op::extent) return Axis{&named(signature, formula.argument), formula.value};
  for (const Formula& operand : formula.operands) {
    if (const auto axis = axis_in(operand, signature)) return axis;
  }
  return std::nullopt;
}

/// The dimension that decides this one's extent.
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
  if (outputs.empty() || outputs[0].first->dimensions.size() < 2) return std::nullopt;
  for (const Axis& axis : axes_of(signature, Argument::Kind::input)) {
    const Axis leader = leader_of(axis, signature);
    const auto follows = [&](const Axis& output) { return leader_of(output, signature) == leader; };
    if (leader.first != axis.first && std::ranges::none_of(outputs, follows)) return leader;
  }
  return std::nullopt;
}

/// The extents that a size gives, by the dimensions that lead.
std::map<Axis, std::int64_t> assign(const Algorithm& algorithm, const Size& size) {
  const Signature& arguments = signature(algorithm);
  std::map<Axis, std::int64_t> extents;
  if (size.empty()) return extents;
  if (const std::optional<Axis> k = contracted_axis(arguments)) {
    const Argument* output = axes_of(arguments, Argument::Kind::output)[0].first;
    if (size.size() != 3 && (size.size() != 4 || output->dimensions.size() < 3)) {
      fail("the size {} does not fit {}, a matrix product\nhint: write MxNxK{}", format_size(size), algorithm.name(),
           output->dimensions.size() < 3 ? "" : " or BxMxNxK");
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
    fail("the size {} does not fit {}, whose input {} has {} dimensions\nhint: write {}", format_size(size),
         algorithm.name(), main->name, rank,
         rank == 1   ? "one number"
         : rank == 2 ? "WxH"
                     : "WxH or WxHxC");
  }
  for (int d = 0; d < std::ssize(size); ++d) extents[leader_of({main, d}, arguments)] = size[d];
  return extents;
}

}  // namespace

Size parse_size(const std::string& text) {
  Size size;
  const char* end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    std::int64_t extent = 0;
    const auto [next, error] = std::from_chars(at, end, extent);
    if (error != std::errc() || extent < 1 || extent > std::numeric_limits<std::int32_t>::max() ||
        (next != end && *next != 'x' && *next != 'X')) {
      fail("'{}' is not a size\nhint: join numbers from 1 to 2147483647 with x, as in 640x480", text);
    }
    size.push_back(extent);
    if (next == end) return size;
    at = next;
  }
}

std::string format_size(const Size& size) { return fmt::format("{}", fmt::join(size, "x")); }

bool is_matrix_product(const Algorithm& algorithm) { return contracted_axis(signature(algorithm)).has_value(); }

std::map<std::string, Shape> input_shapes(const Algorithm& algorithm, const Size& size) {
  const Signature& arguments = signature(algorithm);
  const std::map<Axis, std::int64_t> assigned = assign(algorithm, size);
  std::map<std::string, Shape> shapes;
  for (const Argument& input : arguments) {
    if (input.kind != Argument::Kind::input) continue;
    std::vector<std::int64_t> extents;
    for (int d = 0; d < std::ssize(input.dimensions); ++d) {
      const Axis leader = leader_of({&input, d}, arguments);
      const Dimension& dimension = dimension_of(leader);
      const bool fixed = dimension.extent && dimension.extent->op == Formula::Op::constant;
      if (assigned.contains(leader)) {
        extents.push_back(assigned.at(leader));
      } else if (fixed || dimension.estimate) {
        extents.push_back(fixed ? dimension.extent->value : *dimension.estimate);
      } else if (!size.empty()) {
        extents.push_back(d < std::ssize(size) ? size[d] : 1);
      } else {
        fail("{} has no estimate of the size of {}\nhint: give one with --size, or a file with -i", algorithm.name(),
             input.name);
      }
    }
    // One channel, or a batch of one, that the size did not ask for is left out of the shape.
    const std::size_t full_size = is_matrix_product(algorithm) ? 4 : 3;
    if (extents.size() == 3 && extents[2] == 1 && size.size() < full_size) extents.pop_back();
    shapes[input.name] = tensor_shape(input, extents);
  }
  return shapes;
}

Tensors random_inputs(const Algorithm& algorithm, const Size& size, std::uint64_t seed) {
  Tensors inputs;
  for (const auto& [name, shape] : input_shapes(algorithm, size)) {
    inputs[name] = Tensor::random(named(signature(algorithm), name).type, shape, seed * 1000 + inputs.size());
  }
  return inputs;
}

double product_flops(const Algorithm& algorithm, const Tensors& arguments) {
  const std::optional<Axis> k = contracted_axis(signature(algorithm));
  if (!k || k->first->is_image) return 0;
  const Shape& operand = arguments.at(k->first->name).shape();
  const Tensor& output = arguments.at(axes_of(signature(algorithm), Argument::Kind::output)[0].first->name);
  const bool left_out = k->second >= std::ssize(operand);
  return 2.0 * static_cast<double>(output.size()) * (left_out ? 1 : operand[operand.size() - 1 - k->second]);
}

}  // namespace weft
