#include <weft/functional.h>

#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Types infer_arange(const Types& inputs, Attributes& attrs) {
  if (!is_integer(inputs[0].type) || !inputs[0].shape.empty())
    fail("the step must be one integer, but is {}", to_string(inputs[0]));
  if (!attrs.contains("count")) fail("the attribute count is missing");
  const std::int64_t start = normal_dim(attrs, "start", 0).constant().value_or(0);
  if (!holds(DType::i32, Whole{start})) fail("the attribute start must fit 32 bits, but is {}", start);
  const TensorType result{DType::i64, {normal_dim(attrs, "count", 0)}};
  check_shape(result.shape);
  return {result};
}

void interpret_arange(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Whole start = attr<Dims>(attrs, "start")[0].evaluate({}), step = load_wholes(inputs[0])[0];
  std::vector<Whole> values(outputs[0].size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + step * static_cast<Whole>(i);
  store_elements(values, outputs[0]);
}

Halide::Expr nth_number(const Exprs& step, const OutputElement& at) {
  const auto wide = [](const Halide::Expr& value) { return ops::convert(Halide::Int(64), value); };
  return ops::add(wide(at.expr_of(attr<Dims>(at.node.attrs, "start")[0])), ops::mul(wide(at.point[0]), wide(step[0])));
}

}  // namespace

extern constexpr Op arange = {
    .name = "arange",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"start", "count"},
    .infer = infer_arange,
    .reference = interpret_arange,
    .op_class =
        Indexed{.reads = [](const TypedNode&) { return std::vector<IndexMap>{{0, Broadcast()}}; }, .body = nth_number},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::arange(const Dim& start, const Dim& count, const Value& step) {
  return graph::call(graph::builtin::arange, {step}, {{"start", Dims{start}}, {"count", Dims{count}}});
}
