#include <weft/functional.h>

#include <algorithm>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/convolution.h"
#include "dsl/graph/ops/define.h"
#include "dsl/graph/ops/pooling.h"

namespace weft::graph {

Convolution::Convolution(const Attributes& attrs, std::size_t rank)
    : spatial_axes(static_cast<int>(rank) - 2),
      channels_last(attr<bool>(attrs, "channels_last")),
      stride(evaluate(attr<Dims>(attrs, "stride"), {})),
      dilation(evaluate(attr<Dims>(attrs, "dilation"), {})),
      padding(evaluate(attr<Dims>(attrs, "padding"), {})),
      groups(attr<std::int64_t>(attrs, "groups")) {}

namespace builtin {
namespace {

Types infer_conv(const Types& inputs, Attributes& attrs) {
  const Dims &x = inputs[0].shape, &weight = inputs[1].shape;
  if (!is_float(inputs[0].type) || inputs[0].type != inputs[1].type) {
    throw Error(Error::bad_argument, fmt::format("it needs floats of one type, but got {}", describe_types(inputs)),
                "add a cast");
  }
  if (x.size() < 3 || x.size() > 2 + max_window_axes || weight.size() != x.size())
    fail("it needs an input and a weight that both have 3 to {} axes, but got {}", 2 + max_window_axes,
         describe_types(inputs));
  if (std::ranges::any_of(weight, [](const Dim& extent) { return extent.constant().value_or(0) < 1; }))
    fail("a weight's extents must be positive numbers, but it is {}", to_string(inputs[1]));
  const std::size_t count = x.size() - 2;
  respell_windows(attrs);
  rename_attribute(attrs, "group", "groups");
  normal_window_numbers(attrs, "stride", Dims{1}, 1, count, count);
  normal_window_numbers(attrs, "dilation", Dims{1}, 1, count, count);
  normal_window_numbers(attrs, "padding", Dims{0}, 0, count, 2 * count);
  normal_bool(attrs, "channels_last", false);
  const std::int64_t groups = normal_integer(attrs, "groups", 1);
  const DType type = normal_type(attrs, "type", inputs[0].type);
  if (!is_float(type)) fail("the attribute type must be a float type, but is {}", to_string(type));

  const Convolution form(attrs, x.size());
  if (groups < 1 || *weight[0].constant() % groups != 0)
    fail("the {} filters cannot be shared among {} groups", to_string(weight[0]), groups);
  if (x[form.channel_axis()] != weight[form.channel_axis()] * groups) {
    fail("{} has {} channels, but {} group{} of {} need {}", to_string(inputs[0]), to_string(x[form.channel_axis()]),
         groups, groups == 1 ? "" : "s", to_string(inputs[1]), to_string(weight[form.channel_axis()] * groups));
  }
  Dims shape = x;
  shape[form.channel_axis()] = weight[0];
  for (int i = 0; i < form.spatial_axes; ++i) {
    const int axis = form.spatial_axis(i);
    shape[axis] = count_windows(inputs[0], axis, window_span(*weight[axis].constant(), form.dilation[i], axis),
                                form.stride[i], form.padding[i] + form.padding[count + i]);
  }
  return {{type, std::move(shape)}};
}

void interpret_conv(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Convolution form(attrs, inputs[0].rank());
  const Shape &from = inputs[0].shape(), &taps = inputs[1].shape(), &to = outputs[0].shape();
  const std::vector<double> x = load_elements(inputs[0]), weight = load_elements(inputs[1]);
  const std::int64_t terms = inputs[1].size() / taps[0];
  const auto unravel = [](std::int64_t position, const Shape& shape, Shape& at) {
    for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) at[axis] = position % shape[axis];
  };
  std::vector<double> sums(outputs[0].size());
  Shape pixel(to.size()), source(to.size());
  for (std::int64_t result = 0; result < std::ssize(sums); ++result) {
    unravel(result, to, pixel);
    const std::int64_t filter = pixel[form.channel_axis()];
    CompensatedSum sum;
    for (std::int64_t term = filter * terms; term < (filter + 1) * terms; ++term) {
      unravel(term, taps, source);
      source[0] = pixel[0];
      source[form.channel_axis()] += filter / (taps[0] / form.groups) * taps[form.channel_axis()];
      for (int i = 0; i < form.spatial_axes; ++i) {
        const int axis = form.spatial_axis(i);
        source[axis] = pixel[axis] * form.stride[i] + source[axis] * form.dilation[i] - form.padding[i];
      }
      std::int64_t position = 0;
      for (std::size_t axis = 0; axis < from.size() && position >= 0; ++axis)
        position = source[axis] < 0 || source[axis] >= from[axis] ? -1 : position * from[axis] + source[axis];
      sum.add((position < 0 ? 0 : x[position]) * weight[term]);
    }
    sums[result] = sum.total();
  }
  store_elements(sums, outputs[0]);
}

std::vector<IndexMap> read_windows_and_filters(const TypedNode& node) {
  const Shape weight = evaluate(node.inputs[1].shape, {});
  const Convolution form(node.attrs, weight.size());
  const int channels = form.channel_axis();
  Coordinates x = same_coordinates(weight.size()), filters(weight.size(), coordinate::All());
  filters[0] = coordinate::Same{channels};
  x[channels] = form.groups == 1 ? Coordinate(coordinate::All())
                                 : coordinate::OfGroup{channels, weight[0] / form.groups, weight[channels]};
  for (int i = 0; i < form.spatial_axes; ++i) {
    const int axis = form.spatial_axis(i);
    const bool may_overhang = form.padding[i] > 0 || form.padding[form.spatial_axes + i] > 0;
    x[axis] = coordinate::Window{axis, weight[axis], form.stride[i], form.dilation[i], form.padding[i], may_overhang};
  }
  return {{0, x}, {1, filters}};
}

}  // namespace

extern constexpr Op conv = {
    .name = "conv",
    .aliases = {"convolution"},
    .inputs = {.min = 2, .max = 2},
    .attributes = {"stride", "padding", "dilation", "groups", "channels_last", "type", "strides", "pads", "dilations",
                   "group"},
    .infer = infer_conv,
    .reference = interpret_conv,
    .op_class = Contract{.reads = read_windows_and_filters},
};

}  // namespace builtin
}  // namespace weft::graph

weft::Value weft::functional::conv(const Value& x, const Value& weight, const Convolving& how) {
  const auto list = [](const Shape& numbers) { return Dims(numbers.begin(), numbers.end()); };
  return graph::call(graph::builtin::conv, {x, weight},
                     {{"stride", list(how.stride)},
                      {"padding", list(how.padding)},
                      {"dilation", list(how.dilation)},
                      {"groups", how.groups},
                      {"channels_last", how.channels_last}});
}
