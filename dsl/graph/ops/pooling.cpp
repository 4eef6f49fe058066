#include "dsl/graph/ops/pooling.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace weft::graph {
namespace {

/// Kernels compute coordinates in 32 bits.
constexpr std::int64_t max_span = 1 << 30;

Shape numbers(const Attributes& attrs, const std::string& name) { return evaluate(attr<Dims>(attrs, name), {}); }

void respell(Attributes& attrs) {
  // ONNX's windows move by one unless it says otherwise, and PyTorch's by their own size.
  if (attrs.contains("kernel_shape") && !attrs.contains("stride")) attrs.try_emplace("strides", Dims{1});
  for (const char* other : {"kernel_size", "kernel_shape"}) rename_attribute(attrs, other, "kernel");
  respell_windows(attrs);
}

}  // namespace

Shape normal_window_numbers(Attributes& attrs, const std::string& name, const std::optional<Dims>& fallback,
                            std::int64_t least, std::size_t axes, std::size_t count) {
  Dims& list = normal_dims(attrs, name, fallback);
  const std::size_t given = list.size();
  if (given != 1 && given != axes && given != count) {
    fail("the attribute {} is {}, but the number of axes with windows is {}", name, describe_dims(list), axes);
  }
  for (const Dim& entry : list) {
    if (entry.constant().value_or(-1) >= least && *entry.constant() <= max_span) continue;
    fail("the attribute {} must hold numbers from {} to {}, but is {}", name, least, max_span, describe_dims(list));
  }
  while (list.size() < count) list.push_back(list[list.size() - given]);
  return evaluate(list, {});
}

void respell_windows(Attributes& attrs) {
  rename_attribute(attrs, "strides", "stride");
  rename_attribute(attrs, "pads", "padding");
  rename_attribute(attrs, "dilations", "dilation");
}

std::int64_t window_span(std::int64_t taps, std::int64_t dilation, std::size_t axis) {
  const std::int64_t span = (std::min(taps, max_span + 1) - 1) * dilation + 1;
  if (span > max_span) fail("a window spans {} elements of axis {}, and the limit is {}", span, axis, max_span);
  return span;
}

Dim count_windows(const TensorType& input, std::size_t axis, std::int64_t span, std::int64_t stride,
                  std::int64_t padding) {
  const Dim count = floor_div(input.shape[axis] + padding - span, stride) + 1;
  if (count.constant().value_or(1) < 1) {
    fail("a window spans {} elements, which is more than axis {} of {} has with its padding", span, axis,
         to_string(input));
  }
  return count;
}

Types infer_pooling(const TensorType& input, DType type, Attributes& attrs) {
  respell(attrs);
  Dims trailing;
  for (std::int64_t back = std::ssize(normal_dims(attrs, "kernel")); back > 0; --back) trailing.emplace_back(-back);
  const std::vector<std::size_t> axes = normal_axes(attrs, "axes", input, trailing);
  const std::size_t count = axes.size();
  if (count == 0 || count > max_window_axes) fail("it pools 1 to {} axes, but got {}", max_window_axes, count);
  const Shape kernel = normal_window_numbers(attrs, "kernel", std::nullopt, 1, count, count);
  const Shape stride = normal_window_numbers(attrs, "stride", attr<Dims>(attrs, "kernel"), 1, count, count);
  const Shape dilation = normal_window_numbers(attrs, "dilation", Dims{1}, 1, count, count);
  const Shape padding = normal_window_numbers(attrs, "padding", Dims{0}, 0, count, 2 * count);
  const bool ceil_mode = normal_bool(attrs, "ceil_mode", false);

  if (std::accumulate(kernel.begin(), kernel.end(), 1.0, std::multiplies<double>()) > max_span) {
    fail("a window of {} has more than {} elements", describe_dims(attr<Dims>(attrs, "kernel")), max_span);
  }

  Dims shape = input.shape;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t span = window_span(kernel[i], dilation[i], axes[i]), before = padding[i],
                       after = padding[count + i];
    if (std::max(before, after) >= span) {
      fail("the padding of axis {} must be less than the {} elements that a window spans", axes[i], span);
    }
    const std::int64_t overhang = ceil_mode ? std::min(after + stride[i], span) - 1 : after;
    shape[axes[i]] = count_windows(input, axes[i], span, stride[i], before + overhang);
  }
  return {{type, std::move(shape)}};
}

IndexMap read_windows(const TypedNode& node) {
  const std::vector<int> axes = axes_attr(node.attrs, "axes");
  const Shape kernel = numbers(node.attrs, "kernel"), stride = numbers(node.attrs, "stride"),
              dilation = numbers(node.attrs, "dilation"), padding = numbers(node.attrs, "padding");
  Coordinates coordinates = same_coordinates(node.output.shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool may_overhang = padding[i] > 0 || padding[axes.size() + i] > 0 || attr<bool>(node.attrs, "ceil_mode");
    coordinates[axes[i]] = coordinate::Window{axes[i], kernel[i], stride[i], dilation[i], padding[i], may_overhang};
  }
  return {0, coordinates};
}

Value call_pooling(const Op& op, const Value& x, const functional::Pooling& windows) {
  Attributes attrs = listing("axes", windows.axes);
  attrs["ceil_mode"] = windows.ceil_mode;
  for (const auto& [name, list] : {std::pair("kernel", windows.kernel),
                                   {"stride", windows.stride},
                                   {"padding", windows.padding},
                                   {"dilation", windows.dilation}}) {
    if (!list.empty()) attrs[name] = Dims(list.begin(), list.end());
  }
  return call(op, {x}, attrs);
}

Shape window_positions(const Shape& input, const Shape& output, const Attributes& attrs, std::int64_t result) {
  const std::vector<int> axes = axes_attr(attrs, "axes");
  Shape positions = {0};
  std::int64_t step = 1;
  for (int axis = static_cast<int>(input.size()) - 1; axis >= 0; --axis) {
    const std::size_t i = std::ranges::find(axes, axis) - axes.begin();
    const auto setting = [&](const char* name, std::int64_t unpooled) {
      return i < axes.size() ? *attr<Dims>(attrs, name)[i].constant() : unpooled;
    };
    const std::int64_t first = result % output[axis] * setting("stride", 1) - setting("padding", 0);
    Shape wider;
    const std::int64_t dilation = setting("dilation", 1);
    const std::int64_t end = std::min(first + setting("kernel", 1) * dilation, input[axis]);
    // The padding is skipped in one step, since it may be far longer than the input.
    for (std::int64_t at = first < 0 ? (first % dilation + dilation) % dilation : first; at < end; at += dilation) {
      for (const std::int64_t inner : positions) wider.push_back(inner + at * step);
    }
    positions = std::move(wider);
    result /= output[axis];
    step *= input[axis];
  }
  return positions;
}

}  // namespace weft::graph
