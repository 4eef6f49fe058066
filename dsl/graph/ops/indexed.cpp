// The shape rules and references of concat, gather, rot_pairs and causal_mask.

#include <cstring>
#include <limits>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/hiding.h"
#include "dsl/graph/ops/ops.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"
#include "runtime/tensor/index_range.h"

namespace weft::graph {

Types infer_concat(const Types& inputs, Attributes& attrs) {
  TensorType result = inputs[0];
  const std::size_t axis = normal_axis(attrs, result, 0);
  Dim total = 0;
  for (const TensorType& input : inputs) {
    if (axis < input.shape.size()) result.shape[axis] = input.shape[axis];
    const bool are_integers = is_integer(input.type) && is_integer(result.type);
    if (are_integers) result.type = promote_pair(result.type, input.type);
    if (input.shape != result.shape || (!are_integers && input.type != result.type)) {
      fail("cannot join {} along axis {}: the other extents must be equal, and so must types other than integers",
           describe_types({inputs[0], input}), axis);
    }
    total = total + input.shape[axis];
  }
  result.shape[axis] = total;
  return {std::move(result)};
}

void interpret_concat(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const auto axis = static_cast<int>(std::get<std::int64_t>(attrs.at("axis")));
  std::int64_t start = 0;
  for (const Tensor& input : inputs) {
    outputs[0].slice(axis, start, input.shape()[axis]).copy_from(input.to(outputs[0].type()));
    start += input.shape()[axis];
  }
}

Types infer_gather(const Types& inputs, Attributes& attrs) {
  const TensorType& indices = inputs[1];
  if (!is_integer(indices.type)) fail("the indices must be integers, but are {}", to_string(indices));
  if (auto dim = attrs.extract("dim")) {
    if (inputs[0].shape.size() != 1 || indices.shape.size() != 1) {
      throw Error(
          Error::bad_argument,
          fmt::format(
              "with the attribute dim, PyTorch's gather picks single elements of {}, where this op takes whole slices",
              to_string(inputs[0])),
          "for slices, as numpy.take and torch.index_select give, call the attribute axis");
    }
    if (!attrs.emplace("axis", dim.mapped()).second) fail("the attributes dim and axis mean the same, and it has both");
  }
  TensorType result = inputs[0];
  const auto place = result.shape.erase(result.shape.begin() + normal_axis(attrs, inputs[0], 0));
  result.shape.insert(place, indices.shape.begin(), indices.shape.end());
  return {std::move(result)};
}

void interpret_gather(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor &data = inputs[0], &indices = inputs[1];
  const std::int64_t axis = std::get<std::int64_t>(attrs.at("axis"));
  const auto [outer, extent, inner] = around_axis(data.shape(), axis);
  const std::size_t bytes = inner * size_of(data.type());
  check_indices(indices, {"", indices.type(), data.type(), data.shape(), static_cast<int>(axis)});
  const std::vector<Whole> places = load_wholes(indices);
  char* to = outputs[0].data<char>();
  for (std::int64_t i = 0; i < outer; ++i) {
    for (std::int64_t j = 0; j < indices.size(); ++j, to += bytes) {
      const auto index = static_cast<std::int64_t>(places[j]);
      std::memcpy(to, data.data<char>() + (i * extent + (index < 0 ? index + extent : index)) * bytes, bytes);
    }
  }
}

Types infer_rot_pairs(const Types& inputs, Attributes& /*attrs*/) {
  const TensorType& x = inputs[0];
  if (x.type == DType::boolean)
    throw Error(Error::bad_argument, fmt::format("it needs numbers, but got {}", to_string(x)), "cast to i32 first");
  if (x.shape.empty() || !x.shape.back().divided_by(2)) fail("{} needs a last axis of even extent", to_string(x));
  return {x};
}

void interpret_rot_pairs(const TensorList& inputs, const TensorList& outputs, const Attributes& /*attrs*/) {
  const auto rotate = [&](auto values) {
    for (std::size_t i = 0; i < values.size(); i += 2) {
      std::swap(values[i], values[i + 1]);
      values[i] = -values[i];
    }
    store_elements(values, outputs[0]);
  };
  is_float(inputs[0].type()) ? rotate(load_elements(inputs[0])) : rotate(load_wholes(inputs[0]));
}

Types infer_causal_mask(const Types& inputs, Attributes& attrs) {
  const TensorType& x = inputs[0];
  if (!is_float(x.type) || x.shape.size() < 2) fail("it needs floats with two axes or more, but got {}", to_string(x));
  normal_double(attrs, "fill", -std::numeric_limits<double>::infinity());
  if (attrs.contains("hidden") && hiding_of(attrs) == Hiding::skip) {
    fail(R"(the attribute hidden must be "replace" or "add", since a mask cannot skip)");
  }
  return {x};
}

void interpret_causal_mask(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const double fill = as_computed(std::get<double>(attrs.at("fill")), inputs[0].type());
  const bool adds = hiding_of(attrs) == Hiding::add;
  const auto [batches, queries, keys] = around_axis(inputs[0].shape(), inputs[0].rank() - 2);
  std::vector<double> values = load_elements(inputs[0]);
  for (std::int64_t row = 0; row < batches * queries; ++row) {
    for (std::int64_t key = 0; key < keys; ++key) {
      double& value = values[row * keys + key];
      if (key > row % queries + keys - queries) value = adds ? as_computed(value + fill, inputs[0].type()) : fill;
    }
  }
  store_elements(values, outputs[0]);
}

}  // namespace weft::graph
