#include "dsl/graph/ops/rows.h"

namespace weft::graph::builtin {
namespace {

Types infer_softmax(const Types& inputs, Attributes& attrs) {
  check_float_rows(inputs[0]);
  normal_axis(attrs, inputs[0], -1);
  return {inputs[0]};
}

void interpret_softmax(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const auto [outer, extent, inner] = around_axis(inputs[0].shape(), attr<std::int64_t>(attrs, "axis"));
  std::vector<double> values = load_elements(inputs[0]), row(extent);
  for (std::int64_t i = 0; i < outer * inner; ++i) {
    double* first = &values[i / inner * extent * inner + i % inner];
    for (std::int64_t j = 0; j < extent; ++j) row[j] = first[j * inner];
    softmax_in_place(row);
    for (std::int64_t j = 0; j < extent; ++j) first[j * inner] = row[j];
  }
  store_elements(values, outputs[0]);
}

void expand_softmax(Builder& builder, const Node& node) {
  const DType type = builder.type_of(node.inputs[0]).type, wide = compute_type(type);
  NodeChain chain(builder, node.inputs[0]);
  chain.cast(type, wide).follow(ops::softmax(), attr<std::int64_t>(node, "axis"));
  chain.cast(wide, type).end(node);
}

}  // namespace

extern constexpr Op softmax = {
    .name = "softmax",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis"},
    .infer = infer_softmax,
    .reference = interpret_softmax,
    .op_class = Composite{.expand = expand_softmax},
};

}  // namespace weft::graph::builtin

weft::Value weft::softmax(const Value& x, int axis) {
  return graph::call(graph::builtin::softmax, {x}, {{"axis", axis}});
}
