#include "dsl/graph/ops/rows.h"

namespace weft::graph::builtin {
namespace {

void interpret_layer_norm(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  interpret_norm(inputs, outputs[0], attrs, /*subtracts_mean=*/true);
}

void expand_layer_norm(Builder& builder, const Node& node) { expand_norm(builder, node, /*subtracts_mean=*/true); }

}  // namespace

extern constexpr Op layer_norm = {
    .name = "layer_norm",
    .inputs = {.min = 1, .max = 3},
    .attributes = {"eps", "axis"},
    .infer = infer_norm,
    .reference = interpret_layer_norm,
    .op_class = Composite{.expand = expand_layer_norm},
};

}  // namespace weft::graph::builtin

weft::Value weft::layer_norm(const Value& x, const std::optional<Value>& gain, const std::optional<Value>& bias,
                             double eps) {
  if (bias && !gain) throw Error(Error::bad_graph, "layer_norm: a bias needs a gain", "add the bias to the result");
  std::vector<Value> inputs = {x};
  if (gain) inputs.push_back(*gain);
  if (bias) inputs.push_back(*bias);
  return graph::call(graph::builtin::layer_norm, inputs, {{"eps", eps}});
}
