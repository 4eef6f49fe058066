// The shape rules and references of reshape, transpose, slice and split.

#include <algorithm>
#include <limits>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ops/ops.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

constexpr std::int64_t max_parts = 1 << 16;

/// Counts a negative position from the end, and clamps it where that does not depend on the symbols' values.
Dim resolve_position(Dim position, const Dim& extent) {
  // Exporters write the largest integer for "to the end".
  constexpr std::int64_t far = std::numeric_limits<std::int32_t>::max();
  if (const auto value = position.constant()) {
    if (const auto size = extent.constant())
      return std::clamp<std::int64_t>(*value + (*value < 0 ? *size : 0), 0, *size);
    if (*value >= far || *value <= -far) return *value > 0 ? extent : 0;
  }
  if (is_never_negative(-1 - position)) position = position + extent;
  if (is_never_negative(0 - position)) return 0;
  return is_never_negative(position - extent) ? extent : position;
}

/// The quotient rounded up, if one polynomial gives it for all of the symbols' values.
std::optional<Dim> count_steps(const Dim& length, std::int64_t step) {
  const std::int64_t fixed = length.terms()[{}];
  const std::optional<Dim> rest = (length - fixed).divided_by(step);
  if (!rest) return std::nullopt;
  return *rest + (fixed / step + (fixed % step > 0 ? 1 : 0));
}

/// Replaces PyTorch's `dim0` and `dim1`, two axes that change places, by `perm`.
void respell_swap(Attributes& attrs, const TensorType& input) {
  if (attrs.size() != 2 || attrs.contains("perm")) fail("it takes either the attribute perm, or both dim0 and dim1");
  const auto axis = [&](const char* name) {
    Attributes one = {{"axis", normal_integer(attrs, name, 0)}};
    return normal_axis(one, input, 0);
  };
  Dims perm;
  for (std::int64_t i = 0; i < std::ssize(input.shape); ++i) perm.emplace_back(i);
  const std::size_t first = axis("dim0"), second = axis("dim1");
  std::swap(perm[first], perm[second]);
  attrs = {{"perm", std::move(perm)}};
}

std::int64_t integer(const Attributes& attrs, const std::string& name) {
  return std::get<std::int64_t>(attrs.at(name));
}

}  // namespace

Types infer_reshape(const Types& inputs, Attributes& attrs) {
  Dims& shape = normal_dims(attrs, "shape");
  const auto is_open = [](const Dim& dim) { return dim.constant() == -1; };
  if (std::ranges::count_if(shape, is_open) > 1) fail("the shape {} has more than one -1", describe_dims(shape));
  const auto open = std::ranges::find_if(shape, is_open);
  Dims fixed = shape;
  if (open != shape.end()) fixed.erase(fixed.begin() + (open - shape.begin()));

  const Dim size = product(inputs[0].shape), fixed_size = product(fixed);
  if (open != shape.end()) {
    const std::optional<Dim> extent = size.divided_by(fixed_size);
    if (!extent) {
      fail("cannot reshape {} to {}: {} is not a multiple of {}", to_string(inputs[0]), describe_dims(shape),
           to_string(size), to_string(fixed_size));
    }
    *open = *extent;
  } else if (size != fixed_size) {
    fail("cannot reshape {} to {}: they have {} and {} elements", to_string(inputs[0]), describe_dims(shape),
         to_string(size), to_string(fixed_size));
  }
  return {{inputs[0].type, shape}};
}

void interpret_reshape(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  outputs[0].copy_from(inputs[0].reshape(outputs[0].shape()));
}

Types infer_transpose(const Types& inputs, Attributes& attrs) {
  if (attrs.contains("dim0") || attrs.contains("dim1")) respell_swap(attrs, inputs[0]);
  Dims reversed;
  for (std::int64_t axis = std::ssize(inputs[0].shape) - 1; axis >= 0; --axis) reversed.emplace_back(axis);
  Dims shape;
  for (const std::size_t axis : normal_axes(attrs, "perm", inputs[0], reversed)) shape.push_back(inputs[0].shape[axis]);
  if (shape.size() != reversed.size()) {
    fail("the attribute perm must list all {} axes of {}, but lists {}", reversed.size(), to_string(inputs[0]),
         shape.size());
  }
  return {{inputs[0].type, std::move(shape)}};
}

void interpret_transpose(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Shape perm = evaluate(std::get<Dims>(attrs.at("perm")), {});
  outputs[0].copy_from(inputs[0].permute({perm.begin(), perm.end()}));
}

Types infer_slice(const Types& inputs, Attributes& attrs) {
  TensorType result = inputs[0];
  const std::size_t axis = normal_axis(attrs, result, 0);
  Dim& extent = result.shape[axis];
  Dim &start = normal_dim(attrs, "start", 0), &stop = normal_dim(attrs, "stop", extent);
  const std::int64_t step = normal_integer(attrs, "step", 1);
  if (step < 1) fail("the attribute step must be at least 1, but is {}", step);

  const Dim first = resolve_position(start, extent), end = resolve_position(stop, extent);
  if (is_never_negative(first - end)) {
    fail("the slice {}:{} of axis {} of {} is empty", to_string(start), to_string(stop), axis, to_string(inputs[0]));
  }
  const std::optional<Dim> count = count_steps(end - first, step);
  if (!count) {
    throw Error(Error::bad_argument,
                fmt::format("cannot count the steps of {} in a length of {}", step, to_string(end - first)),
                fmt::format("declare the extent as a multiple, such as {}*n", step));
  }
  start = first;
  stop = end;
  extent = *count;
  // A step that is never taken could overflow a stride.
  if (extent.constant() == 1) {
    stop = start + 1;
    attrs["step"] = std::int64_t{1};
  }
  return {std::move(result)};
}

void interpret_slice(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const auto axis = static_cast<int>(integer(attrs, "axis"));
  const Tensor first = inputs[0].slice(axis, std::get<Dims>(attrs.at("start"))[0].evaluate({}), 1);
  Shape strides = first.strides();
  strides[axis] *= integer(attrs, "step");
  outputs[0].copy_from(Tensor::wrap(first.data(), first.type(), outputs[0].shape(), strides));
}

Types infer_split(const Types& inputs, Attributes& attrs) {
  const std::size_t axis = normal_axis(attrs, inputs[0], 0);
  const Dim& extent = inputs[0].shape[axis];
  if (attrs.contains("parts")) {
    if (attrs.contains("sizes")) fail("it takes the attribute sizes or parts, but got both");
    const std::int64_t parts = normal_integer(attrs, "parts", 1);
    if (parts < 1 || parts > max_parts) fail("the attribute parts must be from 1 to {}, but is {}", max_parts, parts);
    const std::optional<Dim> size = extent.divided_by(parts);
    if (!size) {
      throw Error(Error::bad_argument,
                  fmt::format("axis {} of {} does not split into {} equal parts", axis, to_string(inputs[0]), parts),
                  "give the attribute sizes");
    }
    attrs["sizes"] = Dims(static_cast<std::size_t>(parts), *size);
    attrs.erase("parts");
  }
  const Dims& sizes = normal_dims(attrs, "sizes");
  Types results;
  Dim total = 0;
  for (const Dim& size : sizes) {
    total = total + size;
    results.emplace_back(inputs[0]).shape[axis] = size;
  }
  if (total != extent) {
    fail("the sizes {} add up to {}, but axis {} of {} has {}", describe_dims(sizes), to_string(total), axis,
         to_string(inputs[0]), to_string(extent));
  }
  return results;
}

void interpret_split(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const auto axis = static_cast<int>(integer(attrs, "axis"));
  std::int64_t start = 0;
  for (const Tensor& output : outputs) {
    output.copy_from(inputs[0].slice(axis, start, output.shape()[axis]));
    start += output.shape()[axis];
  }
}

}  // namespace weft::graph
