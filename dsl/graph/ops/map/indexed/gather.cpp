#include <weft/functional.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"
#include "runtime/tensor/index_range.h"

namespace weft::graph::builtin {
namespace {

/// The leading axes that the data and the indices share.
int batch_axes(const Attributes& attrs) {
  return attrs.contains("batch_axes") ? static_cast<int>(attr<std::int64_t>(attrs, "batch_axes")) : 0;
}

Types infer_gather(const Types& inputs, Attributes& attrs) {
  const TensorType& indices = inputs[1];
  if (!is_integer(indices.type)) fail("the indices must be integers, but are {}", to_string(indices));
  if (attrs.contains("dim") && (inputs[0].shape.size() != 1 || indices.shape.size() != 1)) {
    throw Error(
        Error::bad_argument,
        fmt::format(
            "with the attribute dim, PyTorch's gather picks single elements of {}, where this op takes whole slices",
            to_string(inputs[0])),
        "for slices, as numpy.take and torch.index_select give, call the attribute axis");
  }
  rename_attribute(attrs, "dim", "axis");
  if (!normal_bool(attrs, "clip", false)) attrs.erase("clip");
  TensorType result = inputs[0];
  const std::size_t axis = normal_axis(attrs, inputs[0], 0);
  const std::int64_t batches = normal_integer(attrs, "batch_axes", 0);
  if (batches == 0) attrs.erase("batch_axes");
  if (batches < 0 || std::cmp_greater(batches, std::min(axis, indices.shape.size())) ||
      !std::equal(indices.shape.begin(), indices.shape.begin() + batches, result.shape.begin())) {
    fail("batch_axes is {}, but {} do not share so many axes before axis {}", batches, describe_types(inputs), axis);
  }
  const auto place = result.shape.erase(result.shape.begin() + axis);
  result.shape.insert(place, indices.shape.begin() + batches, indices.shape.end());
  return {std::move(result)};
}

void interpret_gather(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor &data = inputs[0], &indices = inputs[1];
  const std::int64_t axis = attr<std::int64_t>(attrs, "axis");
  const auto [outer, extent, inner] = around_axis(data.shape(), axis);
  const std::size_t bytes = inner * size_of(data.type());
  std::vector<Whole> places = load_wholes(indices);
  char* to = outputs[0].data<char>();
  if (!attrs.contains("clip")) {
    check_indices(indices, {"", indices.type(), data.type(), data.shape(), static_cast<int>(axis)});
  } else if (extent == 0) {
    std::fill_n(to, outputs[0].bytes(), 0);
    return;
  } else {
    for (Whole& place : places) place = std::clamp<Whole>(place, 0, extent - 1);
  }
  const std::int64_t batches =
      std::reduce(data.shape().begin(), data.shape().begin() + batch_axes(attrs), std::int64_t{1}, std::multiplies());
  for (std::int64_t i = 0; i < outer; ++i) {
    const std::int64_t count = indices.size() / batches;
    for (std::int64_t j = 0; j < count; ++j, to += bytes) {
      const auto index = static_cast<std::int64_t>(places[i / (outer / batches) * count + j]);
      std::copy_n(data.data<char>() + (i * extent + (index < 0 ? index + extent : index)) * bytes, bytes, to);
    }
  }
}

/// The axes of the indices take the place of one axis of the data.
std::vector<IndexMap> read_gathered(const TypedNode& node) {
  const int axis = axis_attr(node.attrs);
  Coordinates data = same_coordinates(node.output.shape.size());
  const auto first = data.begin() + axis, end = first + std::ssize(node.inputs[1].shape) - batch_axes(node.attrs);
  Coordinates indices = same_coordinates(batch_axes(node.attrs));
  indices.insert(indices.end(), first, end);
  data.insert(data.erase(first, end), coordinate::Indirect{node.attrs.contains("clip")});
  return {{0, data}, {1, indices}};
}

Halide::Expr gathered(const Exprs& x, const OutputElement& at) {
  const Dim& extent = at.node.inputs[0].shape[axis_attr(at.node.attrs)];
  if (!at.node.attrs.contains("clip") || extent.constant().value_or(0) > 0) return x[0];
  return Halide::select(at.expr_of(extent) == 0, ops::constant(x[0].type(), 0), x[0]);
}

}  // namespace

extern constexpr Op gather = {
    .name = "gather",
    .inputs = {.min = 2, .max = 2, .indices = 1},
    .attributes = {"axis", "dim", "clip", "batch_axes"},
    .infer = infer_gather,
    .reference = interpret_gather,
    .op_class = Indexed{.reads = read_gathered, .body = gathered},
};

}  // namespace weft::graph::builtin

weft::Value weft::gather(const Value& data, const Value& indices, int axis) {
  return graph::call(graph::builtin::gather, {data, indices}, {{"axis", axis}});
}

weft::Value weft::functional::gather_clipped(const Value& data, const Value& indices, int axis) {
  return graph::call(graph::builtin::gather, {data, indices}, {{"axis", axis}, {"clip", true}});
}
