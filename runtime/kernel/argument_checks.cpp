#include "runtime/kernel/argument_checks.h"

#include <algorithm>

#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/scalar.h"

namespace weft {
namespace {

using Kind = Argument::Kind;
using Op = Formula::Op;

/// Names a dimension in a message: "axis 1", or the implied axis if a rank-2 tensor leaves that dimension out.
std::string name_axis(const BoundArgument& bound, int dimension) {
  const int axis = bound.axis(dimension);
  if (axis >= 0) return fmt::format("axis {}", axis);
  return bound.argument->is_image ? "implied channel axis" : "implied leading axis";
}

std::string name_part(const CallBinding& binding, const Formula& part) {
  const BoundArgument& bound = binding[part.argument];
  if (part.op == Op::scalar) return fmt::format("{} ({})", binding.label(bound), *binding.evaluate(part));
  const int dimension = static_cast<int>(part.value);
  return fmt::format("{}{}{} of {}{}",
                     part.op == Op::extent ? ""
                     : part.op == Op::min  ? "the start of "
                                           : "the stride of ",
                     bound.axis(dimension) < 0 ? "the " : "", name_axis(bound, dimension), binding.label(bound),
                     bound.tensor != nullptr ? fmt::format(" ({})", describe(*bound.tensor)) : "");
}

std::string spell(const CallBinding& binding, const Formula& formula) {
  return spell_formula(formula, [&](const Formula& part) { return name_part(binding, part); });
}

void check_scalar(const CallBinding& binding, const BoundArgument& bound) {
  const Tensor& tensor = *bound.tensor;
  const DType type = bound.argument->type;
  if (tensor.rank() != 0) fail(Error::bad_tensor, "{}, but must be a scalar, of rank 0", binding.introduce(bound));
  if (tensor.device() != Device::cpu)
    fail(Error::bad_tensor, "{} is a scalar, and must be on the CPU", binding.label(bound));
  if (tensor.type() != type && !convert_scalar(tensor, type)) {
    fail(Error::bad_tensor, "{} is {}, which its type {} cannot hold", binding.label(bound), tensor.get({}),
         to_string(type));
  }
}

void check_buffer(const CallBinding& binding, const BoundArgument& bound) {
  const Tensor& tensor = *bound.tensor;
  if (tensor.type() != bound.argument->type) {
    fail(Error::bad_tensor, "{}, but its type must be {}", binding.introduce(bound), to_string(bound.argument->type));
  }
  if (bound.rank != bound.count() && (bound.rank != 2 || bound.count() != 3)) {
    fail(Error::bad_tensor, "{}, but its rank must be {}{}", binding.introduce(bound),
         bound.count() == 3 ? "2 or " : "", bound.count());
  }
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t extent = tensor.shape()[axis];
    if (extent < binding.least_extent())
      fail(Error::bad_tensor, "{}, but its axis {} must not be empty", binding.introduce(bound), axis);
    if (extent > max_coordinate) {
      fail(Error::bad_tensor, "{}, but its axis {} must be at most {}", binding.introduce(bound), axis, max_coordinate);
    }
  }
}

void check_given_extent(const CallBinding& binding, const BoundArgument& bound, int d) {
  const Dimension& rule = bound.argument->dimensions[d];
  if (!rule.extent || !rule.extent_is_required) return;
  const std::optional<std::int64_t> wanted = binding.evaluate(*rule.extent);
  if (!wanted || wanted == bound.dimensions[d].extent) return;
  fail(Error::bad_tensor, "{}, but its {} must be {}", binding.introduce(bound), name_axis(bound, d),
       describe_requirement(binding, bound, d, Op::extent));
}

void check_inferred_extent(const CallBinding& binding, const BoundArgument& output, int d) {
  const std::optional<std::int64_t> extent = output.dimensions[d].extent;
  if (!extent) {
    fail(Error::bad_tensor, "{} needs a size: its {} does not follow from the inputs", binding.label(output),
         name_axis(output, d));
  }
  if (*extent >= binding.least_extent() && *extent <= max_coordinate) return;
  fail(Error::bad_tensor, "the input is too {}: {} of {} would be {}", *extent < 1 ? "small" : "large",
       name_axis(output, d), binding.label(output), describe_requirement(binding, output, d, Op::extent));
}

}  // namespace

void check_names(const Signature& signature, const Tensors& given) {
  for (const auto& [name, tensor] : given) {
    if (std::ranges::find(signature, name, &Argument::name) != signature.end()) continue;
    std::vector<std::string> names;
    for (const Argument& argument : signature) names.push_back(argument.name);
    fail(Error::bad_argument, "there is no argument '{}'; the arguments are {}", name, fmt::join(names, ", "));
  }
}

void check_tensor(const CallBinding& binding, const BoundArgument& bound) {
  if (bound.tensor == nullptr) {
    if (bound.is(Kind::input)) fail(Error::bad_tensor, "the input {} is missing", binding.label(bound));
    if (bound.is(Kind::scalar) && !bound.argument->default_value) {
      fail(Error::bad_tensor, "the scalar {} is missing, and has no default", binding.label(bound));
    }
    return;
  }
  if (bound.tensor->data() == nullptr && bound.tensor->size() != 0)
    fail(Error::bad_tensor, "{} has no elements", binding.label(bound));
  if (bound.is(Kind::scalar)) {
    check_scalar(binding, bound);
  } else {
    check_buffer(binding, bound);
  }
}

void check_extents(const CallBinding& binding) {
  for (const BoundArgument& bound : binding.arguments()) {
    for (int d = bound.count() - 1; d >= 0; --d) {
      if (bound.tensor != nullptr) {
        check_given_extent(binding, bound, d);
      } else {
        check_inferred_extent(binding, bound, d);
      }
      const std::int64_t min = *bound.dimensions[d].min;
      if (min < -max_coordinate || min > max_coordinate - *bound.dimensions[d].extent + 1) {
        fail(Error::bad_tensor, "{} of {} would start at {}, and its coordinates must fit in 32 bits",
             name_axis(bound, d), binding.label(bound), min);
      }
    }
  }
}

std::string describe_requirement(const CallBinding& binding, const BoundArgument& bound, int dimension, Op op) {
  const Dimension& rule = bound.argument->dimensions[dimension];
  const Formula& formula = op == Op::extent ? *rule.extent : *rule.stride;
  const Formula self{.op = op, .value = dimension, .argument = bound.argument->name};
  if (const auto factor = required_multiple(formula, self)) return fmt::format("a multiple of {}", *factor);
  if (formula.op == Op::mul && formula.operands[0] == Formula{.op = Op::div, .operands = {self, formula.operands[1]}}) {
    const Formula& factor = formula.operands[1];
    return fmt::format("a multiple of {}, which is {}", *binding.evaluate(factor), spell(binding, factor));
  }
  const std::int64_t value = *binding.evaluate(formula);
  if (formula.op == Op::constant) return std::to_string(value);
  if (reads_argument(formula.op)) return fmt::format("{}, as {} is", value, spell(binding, formula));
  return fmt::format("{}, which is {}", value, spell(binding, formula));
}

}  // namespace weft
