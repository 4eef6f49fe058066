#include <algorithm>
#include <limits>

#include "dsl/graph/ops/define.h"

namespace weft::graph::builtin {
namespace {

/// Counts a negative position from the end, and clamps it where that is the same for all symbols of 1 or more.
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

Types infer_slice(const Types& inputs, Attributes& attrs) {
  TensorType result = inputs[0];
  const std::size_t axis = normal_axis(attrs, result, 0);
  Dim& extent = result.shape[axis];
  Dim &start = normal_dim(attrs, "start", 0), &stop = normal_dim(attrs, "stop", extent);
  const std::int64_t step = normal_integer(attrs, "step", 1);
  if (step < 1) fail("the attribute step must be at least 1, but is {}", step);

  start = resolve_position(start, extent);
  stop = resolve_position(stop, extent);
  if (is_never_negative(start - stop, 0)) stop = start;
  extent = floor_div(stop - start - 1, step) + 1;
  // A step that is never taken could overflow a stride.
  if (extent == 0 || extent == 1) {
    stop = start + extent;
    attrs["step"] = std::int64_t{1};
  }
  return {std::move(result)};
}

void interpret_slice(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const int axis = axis_attr(attrs);
  const Tensor first = inputs[0].slice(axis, attr<Dims>(attrs, "start")[0].evaluate({}), 1);
  Shape strides = first.strides();
  strides[axis] *= attr<std::int64_t>(attrs, "step");
  outputs[0].copy_from(Tensor::wrap(first.data(), first.type(), outputs[0].shape(), strides));
}

std::vector<IndexMap> read_slice(const TypedNode& node) {
  const coordinate::Slice slice{.axis = axis_attr(node.attrs),
                                .start = attr<Dims>(node.attrs, "start")[0],
                                .stop = attr<Dims>(node.attrs, "stop")[0],
                                .step = attr<std::int64_t>(node.attrs, "step")};
  return {{0, same_except(node.output.shape.size(), slice.axis, slice)}};
}

}  // namespace

extern constexpr Op slice = {
    .name = "slice",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis", "start", "stop", "step"},
    .infer = infer_slice,
    .reference = interpret_slice,
    .op_class = View{.reads = read_slice},
};

}  // namespace weft::graph::builtin

weft::Value weft::slice(const Value& x, int axis, const Dim& start, const Dim& stop, std::int64_t step) {
  return graph::call(graph::builtin::slice, {x},
                     {{"axis", axis}, {"start", Dims{start}}, {"stop", Dims{stop}}, {"step", step}});
}
