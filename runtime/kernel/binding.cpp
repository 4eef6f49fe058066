#include "runtime/kernel/binding.h"

#include <algorithm>

#include "runtime/kernel/argument_checks.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// The one element that every tensor from `shape_only` views.
std::int64_t no_element = 0;

bool is_padded(const BoundArgument& bound) { return bound.rank < bound.count(); }

std::optional<std::int64_t> scalar_value(const BoundArgument& scalar) {
  const double value = scalar.tensor != nullptr ? scalar.tensor->get({}) : *scalar.argument->default_value;
  constexpr double limit = 0x1p62;
  return static_cast<std::int64_t>(value < limit ? std::max(value, -limit) : limit);
}

}  // namespace

Tensor shape_only(DType type, const Shape& shape, const Shape& strides) {
  return Tensor::wrap(&no_element, type, shape, strides.empty() ? Shape(shape.size(), 0) : strides);
}

bool is_shape_only(const Tensor& tensor) { return tensor.data() == &no_element; }

int axis_of(const Argument& argument, int rank, int dimension) {
  if (dimension >= rank) return -1;
  if (argument.is_image && rank == 3) return dimension == 2 ? 2 : 1 - dimension;
  return rank - 1 - dimension;
}

Shape BoundArgument::by_axis(std::optional<std::int64_t> BoundDimension::* value) const {
  Shape values(rank);
  for (int d = 0; d < rank; ++d) values[axis(d)] = *(dimensions[d].*value);
  return values;
}

CallBinding::CallBinding(const Signature& signature, const Tensors& given, const Labels& labels,
                         std::int64_t least_extent)
    : labels_(labels), least_extent_(least_extent) {
  check_names(signature, given);
  arguments_.reserve(signature.size());
  for (const Argument& argument : signature) {
    const auto found = given.find(argument.name);
    bind(argument, found == given.end() ? nullptr : &found->second);
  }
  while (solve_once() || assume_one_min()) {
  }
  check_extents(*this);
  for (BoundArgument& bound : arguments_) {
    if (bound.tensor == nullptr && bound.count() == 3) drop_padded_dimension(bound);
    if (bound.tensor == nullptr || bound.tensor->data() != &no_element || !bound.is(Argument::Kind::output)) continue;
    bound.tensor = nullptr;
    for (BoundDimension& dimension : bound.dimensions) dimension.stride.reset();
  }
}

void CallBinding::bind(const Argument& argument, const Tensor* tensor) {
  const int count = static_cast<int>(argument.dimensions.size());
  BoundArgument& bound =
      arguments_.emplace_back(BoundArgument{&argument, tensor, tensor != nullptr ? tensor->rank() : count,
                                            std::pmr::vector<BoundDimension>(count, &memory_)});
  check_tensor(*this, bound);
  for (int d = 0; d < count; ++d) {
    BoundDimension& dimension = bound.dimensions[d];
    if (!argument.dimensions[d].min) dimension.min = 0;
    if (tensor == nullptr) continue;
    const int axis = bound.axis(d);
    dimension.extent = axis < 0 ? 1 : tensor->shape()[axis];
    if (axis >= 0) dimension.stride = tensor->strides()[axis];
  }
}

/// Works out the mins and extents whose formulas read only known values. Returns whether there were any.
bool CallBinding::solve_once() {
  bool progressed = false;
  for (BoundArgument& bound : arguments_) {
    for (int d = 0; d < bound.count(); ++d) {
      const Dimension& rule = bound.argument->dimensions[d];
      BoundDimension& dimension = bound.dimensions[d];
      if (!dimension.min) {
        dimension.min = 0;  // What the formula sees if it reads this min itself.
        dimension.min = evaluate(*rule.min);
        progressed |= dimension.min.has_value();
      }
      if (!dimension.extent && rule.extent) {
        dimension.extent = evaluate(*rule.extent);
        progressed |= dimension.extent.has_value();
      }
    }
  }
  return progressed;
}

/// Breaks a cycle of mins that are defined by each other, by setting one of them to 0. Returns whether it set one.
bool CallBinding::assume_one_min() {
  for (BoundArgument& bound : arguments_) {
    for (BoundDimension& dimension : bound.dimensions) {
      if (dimension.min) continue;
      dimension.min = 0;
      return true;
    }
  }
  return false;
}

/// Gives an output rank 2 if its third dimension only mirrors one that a rank-2 input leaves out.
void CallBinding::drop_padded_dimension(BoundArgument& output) const {
  const std::optional<Formula>& extent = output.argument->dimensions[2].extent;
  const bool follows_padding =
      extent->op == Formula::Op::extent && extent->value == 2 && is_padded((*this)[extent->argument]);
  const bool is_plain_image = output.argument->is_image && output.dimensions[2].extent == 1 &&
                              std::ranges::any_of(arguments_, [](const auto& other) {
                                return other.is(Argument::Kind::input) && is_padded(other);
                              });
  if (follows_padding || is_plain_image) output.rank = 2;
}

const BoundArgument& CallBinding::operator[](const std::string& name) const {
  for (const BoundArgument& bound : arguments_) {
    if (bound.argument->name == name) return bound;
  }
  fail_internal("a formula reads {}, which is not an argument", name);
}

std::optional<std::int64_t> CallBinding::evaluate(const Formula& formula) const {
  return weft::evaluate(formula, [&](const Formula& part) {
    const BoundArgument& bound = (*this)[part.argument];
    if (part.op == Formula::Op::scalar) return scalar_value(bound);
    const BoundDimension& dimension = bound.dimensions.at(part.value);
    if (part.op == Formula::Op::min) return dimension.min;
    return part.op == Formula::Op::extent ? dimension.extent : dimension.stride;
  });
}

const std::string& CallBinding::label(const BoundArgument& bound) const {
  const auto found = labels_.find(bound.argument->name);
  return found == labels_.end() ? bound.argument->name : found->second;
}

std::string CallBinding::introduce(const BoundArgument& bound) const {
  return fmt::format("{} is {}", label(bound), describe(*bound.tensor));
}

}  // namespace weft
