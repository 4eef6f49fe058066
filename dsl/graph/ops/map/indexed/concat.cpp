#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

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
  const int axis = axis_attr(attrs);
  std::int64_t start = 0;
  for (const Tensor& input : inputs) {
    outputs[0].slice(axis, start, input.shape()[axis]).copy_from(input.to(outputs[0].type()));
    start += input.shape()[axis];
  }
}

std::vector<IndexMap> read_parts(const TypedNode& node) {
  coordinate::Shifted part{.axis = axis_attr(node.attrs)};
  std::vector<IndexMap> maps;
  for (const TensorType& input : node.inputs) {
    maps.push_back({maps.size(), same_except(input.shape.size(), part.axis, part)});
    part.before.push_back(input.shape[part.axis]);
  }
  return maps;
}

/// A balanced tree of choices. The attribute `chained` asks for the chain by which stored schedules know a kernel.
Halide::Expr choose_part(const Exprs& parts, const OutputElement& at) {
  const int axis = axis_attr(at.node.attrs);
  Exprs starts = {0};
  for (std::size_t i = 0; i + 1 < parts.size(); ++i)
    starts.push_back(starts[i] + at.expr_of(at.node.inputs[i].shape[axis]));
  const std::function<Halide::Expr(std::size_t, std::size_t)> choose = [&](std::size_t first, std::size_t end) {
    if (end - first == 1) return parts[first];
    const std::size_t middle = at.node.attrs.contains("chained") ? end - 1 : (first + end + 1) / 2;
    return ops::select(at.point[axis] < starts[middle], choose(first, middle), choose(middle, end));
  };
  return choose(0, parts.size());
}

}  // namespace

extern constexpr Op concat = {
    .name = "concat",
    .aliases = {"concatenate"},
    .inputs = {.min = 1, .max = OpInputs::any_number},
    .attributes = {"axis"},
    .infer = infer_concat,
    .reference = interpret_concat,
    .op_class = Indexed{.reads = read_parts, .body = choose_part},
};

}  // namespace weft::graph::builtin

weft::Value weft::concat(const std::vector<Value>& values, int axis) {
  return graph::call(graph::builtin::concat, values, {{"axis", axis}});
}
