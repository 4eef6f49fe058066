#include "runtime/kernel/layout.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/kernel/argument_checks.h"
#include "runtime/kernel/formula.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/overlap.h"
#include "runtime/tensor/scalar.h"
#include "runtime/tensor/shape.h"
#include "runtime/tensor/zeros.h"

namespace weft {
namespace {

using Kind = Argument::Kind;
using Op = Formula::Op;

/// The most elements by which a stride is padded to meet its formula.
constexpr std::int64_t max_padding = 1 << 16;

bool fits(std::int64_t stride) { return stride >= -max_coordinate && stride <= max_coordinate; }

const std::optional<Formula>& stride_rule(const BoundArgument& bound, int d) {
  return bound.argument->dimensions[d].stride;
}

std::size_t alignment_of(const Argument& argument) {
  return std::max<std::size_t>(argument.alignment, size_of(argument.type));
}

/// The smallest stride that steps over all the dimensions whose strides are known.
std::int64_t span_of(const BoundArgument& bound) {
  std::int64_t span = 1;
  for (const BoundDimension& dimension : bound.dimensions) {
    if (dimension.extent == 1 || !dimension.stride) continue;
    const std::int64_t stride = std::abs(std::clamp(*dimension.stride, -max_coordinate - 1, max_coordinate + 1));
    span = std::max(span, stride * *dimension.extent);
  }
  return span;
}

/// A dimension of extent 1 is never stepped along, so it takes whatever stride its formula asks for.
void fit_unit_strides(const CallBinding& binding, BoundArgument& bound) {
  for (int d = 0; d < bound.count(); ++d) {
    std::optional<std::int64_t>& stride = bound.dimensions[d].stride;
    if (bound.dimensions[d].extent != 1) continue;
    if (!stride) stride = span_of(bound);
    if (*stride < 0 || !fits(*stride)) stride = 0;
    if (const auto& rule = stride_rule(bound, d)) stride = binding.evaluate(*rule).value_or(*stride);
  }
}

/// Whether two coordinates may address the same element. Expects strides that fit in 32 bits.
bool may_overlap(const BoundArgument& bound) {
  for (const BoundDimension& outer : bound.dimensions) {
    if (outer.extent == 1) continue;
    std::int64_t room = std::abs(*outer.stride);
    for (const BoundDimension& inner : bound.dimensions) {
      const std::int64_t stride = std::abs(*inner.stride);
      if (&inner != &outer && stride <= std::abs(*outer.stride)) room -= stride * (*inner.extent - 1);
      if (room <= 0) return true;
    }
  }
  return false;
}

std::optional<std::string> stride_fault(const CallBinding& binding, const BoundArgument& bound, bool allow_negative) {
  for (int d = 0; d < bound.count(); ++d) {
    const std::int64_t stride = *bound.dimensions[d].stride;
    const auto fault = [&](const std::string& requirement) {
      return fmt::format("the stride of its axis {} is {} and must be {}", bound.axis(d), stride, requirement);
    };
    if (!fits(stride)) return fault(fmt::format("at most {}", max_coordinate));
    if (stride < 0 && !allow_negative) return fault("positive");
    const std::optional<Formula>& rule = stride_rule(bound, d);
    if (rule && bound.dimensions[d].extent != 1 && binding.evaluate(*rule).value_or(stride) != stride) {
      return fault(describe_requirement(binding, bound, d, Op::stride));
    }
  }
  return std::nullopt;
}

/// Why a given buffer cannot be used as it is.
std::optional<std::string> why_unusable(const CallBinding& binding, const BoundArgument& bound,
                                        const BufferRules& rules) {
  if (bound.tensor->device() != rules.device) {
    return fmt::format("it must be on the {}", rules.device == Device::cpu ? "CPU" : "GPU");
  }
  if (binding.least_extent() == 0 && bound.tensor->size() == 0) return std::nullopt;
  const std::size_t alignment = alignment_of(*bound.argument);
  if (reinterpret_cast<std::uintptr_t>(bound.tensor->data()) % alignment != 0) {
    return fmt::format("its address must be a multiple of {} bytes", alignment);
  }
  if (auto fault = stride_fault(binding, bound, rules.allows_negative_strides)) return fault;
  if (bound.is(Kind::output) && may_overlap(bound)) {
    return fmt::format("its strides [{}] let elements overlap", fmt::join(bound.tensor->strides(), ", "));
  }
  return std::nullopt;
}

/// Gives a dimension the next stride outside those already placed, and pads it until it satisfies its formula.
void place_outside(const CallBinding& binding, BoundArgument& bound, int d) {
  const std::int64_t least = span_of(bound);
  const std::optional<Formula>& rule = stride_rule(bound, d);
  std::optional<std::int64_t>& stride = bound.dimensions[d].stride;
  for (stride = least; rule && *stride < least + max_padding;) {
    const std::int64_t wanted = binding.evaluate(*rule).value_or(*stride);
    if (wanted == *stride) return;
    stride = std::max(wanted, *stride + 1);
  }
}

/// Chooses strides: those that formulas fix come first, and the rest are dense around them in Halide's order.
void plan_strides(const CallBinding& binding, BoundArgument& bound) {
  for (BoundDimension& dimension : bound.dimensions) dimension.stride.reset();
  for (int placed = 0; placed < bound.count(); ++placed) {
    std::optional<int> first_free;
    bool found_fixed = false;
    for (int d = 0; d < bound.count() && !found_fixed; ++d) {
      std::optional<std::int64_t>& stride = bound.dimensions[d].stride;
      if (stride) continue;
      if (const auto& rule = stride_rule(bound, d)) stride = binding.evaluate(*rule);
      found_fixed = stride.has_value();
      if (!first_free) first_free = d;
    }
    if (!found_fixed) place_outside(binding, bound, *first_free);
  }
  fit_unit_strides(binding, bound);
}

/// The strides of a new buffer, in the order of its axes.
Shape planned_strides(const CallBinding& binding, BoundArgument& bound, const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return dense_strides(shape);
  plan_strides(binding, bound);
  Shape strides = bound.by_axis(&BoundDimension::stride);
  std::optional<std::string> fault = stride_fault(binding, bound, false);
  if (!fault && may_overlap(bound)) {
    fault = fmt::format("the strides [{}] that it must have let elements overlap", fmt::join(strides, ", "));
  }
  if (fault)
    fail(Error::bad_tensor, "cannot lay out {} as {}: {}", binding.label(bound), describe(bound.argument->type, shape),
         *fault);
  return strides;
}

Tensor allocate(const CallBinding& binding, const BoundArgument& bound, const Shape& shape, const Shape& strides,
                Device device) {
  const DType type = bound.argument->type;
  if (std::ranges::count(shape, 0) > 0) return {type, shape, device};
  constexpr std::size_t natural_alignment = 128;  // That of every new Tensor.
  const std::size_t alignment = alignment_of(*bound.argument);
  std::int64_t count = 1 + (alignment > natural_alignment ? alignment / size_of(type) : 0);
  for (int axis = 0; axis < bound.rank; ++axis) count += (shape[axis] - 1) * strides[axis];
  std::shared_ptr<Tensor> storage;
  try {
    storage = std::make_shared<Tensor>(type, Shape{count}, device);
  } catch (const Error& error) {
    throw error.within(fmt::format("{} would be {}", binding.label(bound), describe(type, shape)));
  }
  const std::size_t offset = -reinterpret_cast<std::uintptr_t>(storage->data()) % alignment;
  return Tensor::wrap(storage->data<std::byte>() + offset, type, shape, strides, device, storage);
}

/// A copy of a given input, or a missing output.
Tensor new_buffer(const CallBinding& binding, BoundArgument& bound, const BufferRules& rules,
                  const Allocator& allocator) {
  using enum BufferRequest::Contents;
  const Shape shape = bound.by_axis(&BoundDimension::extent), strides = planned_strides(binding, bound, shape);
  const BufferRequest::Contents contents = bound.tensor ? copy_of_given : rules.reads_outputs ? zeros : any;
  if (allocator) return allocator({bound.argument->name, bound.argument->type, shape, strides, contents});
  Tensor buffer = allocate(binding, bound, shape, strides, rules.device);
  if (contents != any) buffer.copy_from(bound.tensor ? *bound.tensor : zeros_like(buffer));
  return buffer;
}

Tensor lay_out_one(const CallBinding& binding, BoundArgument& bound, const BufferRules& rules,
                   const Allocator& allocator) {
  const Argument& argument = *bound.argument;
  if (bound.is(Kind::scalar)) {
    if (bound.tensor == nullptr) return make_scalar(argument.type, *argument.default_value);
    return *convert_scalar(*bound.tensor, argument.type);
  }
  if (bound.tensor == nullptr) return new_buffer(binding, bound, rules, allocator);
  fit_unit_strides(binding, bound);
  const std::optional<std::string> fault = why_unusable(binding, bound, rules);
  if (!fault) return *bound.tensor;
  if (bound.is(Kind::output))
    fail(Error::bad_tensor, "{}, but as an output it cannot be copied, and {}", binding.introduce(bound), *fault);
  return new_buffer(binding, bound, rules, allocator);
}

/// Whether the argument's stride formulas read the strides of another argument that is not laid out yet.
bool must_wait(const CallBinding& binding, const BoundArgument& bound, const Tensors& settled) {
  const auto is_unsettled = [&](const Formula& part) {
    if (part.op != Op::stride || part.argument == bound.argument->name) return false;
    return !settled.contains(part.argument) &&
           (binding[part.argument].is(Kind::input) || binding[part.argument].tensor == nullptr);
  };
  return std::ranges::any_of(bound.argument->dimensions, [&](const Dimension& rule) {
    return rule.stride && reads_any(*rule.stride, is_unsettled);
  });
}

void check_buffers_apart(const CallBinding& binding) {
  std::array<std::byte, 1024> storage;
  std::pmr::monotonic_buffer_resource memory(storage.data(), storage.size());
  std::pmr::vector<CallBuffer> buffers(&memory);
  buffers.reserve(binding.arguments().size());
  for (const BoundArgument& bound : binding.arguments()) {
    if (bound.is(Kind::scalar)) continue;
    buffers.push_back({binding.label(bound), bound.tensor, bound.is(Kind::output) || bound.argument->is_updated});
  }
  check_no_overlap(buffers);
}

}  // namespace

Tensors lay_out(CallBinding& binding, const BufferRules& rules, const Allocator& allocator) {
  const std::span<BoundArgument> arguments = binding.arguments();
  Tensors settled;
  const auto is_pending = [&](const BoundArgument& bound) { return !settled.contains(bound.argument->name); };
  const auto is_ready = [&](const BoundArgument& bound) {
    return is_pending(bound) && !must_wait(binding, bound, settled);
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    auto next = std::ranges::find_if(arguments, is_ready);
    if (next == arguments.end()) next = std::ranges::find_if(arguments, is_pending);  // Breaks a cycle.
    settled.emplace(next->argument->name, lay_out_one(binding, *next, rules, allocator));
  }
  return settled;
}

void plan_layout(CallBinding& binding) {
  for (BoundArgument& bound : binding.arguments()) {
    if (bound.is(Kind::input)) fit_unit_strides(binding, bound);
    if (!bound.is(Kind::input) || stride_fault(binding, bound, false)) plan_strides(binding, bound);
  }
}

void fit_unit_strides(CallBinding& binding) {
  // The second pass settles the strides whose formulas read a later dimension or argument.
  for (int pass = 0; pass < 2; ++pass) {
    for (BoundArgument& bound : binding.arguments()) fit_unit_strides(binding, bound);
  }
}

void check_layout(CallBinding& binding, const BufferRules& rules) {
  for (BoundArgument& bound : binding.arguments()) {
    if (bound.tensor == nullptr) fail(Error::bad_tensor, "{} is missing{}", binding.label(bound), rules.remedy);
    if (bound.tensor->type() != bound.argument->type) {
      fail(Error::bad_tensor, "{}, but its type must be {}{}", binding.introduce(bound),
           to_string(bound.argument->type), rules.remedy);
    }
  }
  fit_unit_strides(binding);
  for (const BoundArgument& bound : binding.arguments()) {
    if (bound.is(Kind::scalar)) continue;
    if (const auto fault = why_unusable(binding, bound, rules)) {
      fail(Error::bad_tensor, "{}, but {}{}", binding.introduce(bound), *fault, rules.remedy);
    }
  }
  check_buffers_apart(binding);
}

}  // namespace weft
