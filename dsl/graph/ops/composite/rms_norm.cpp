#include "dsl/graph/ops/rows.h"

namespace weft::graph::builtin {
namespace {

void interpret_rms_norm(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  interpret_norm(inputs, outputs[0], attrs, /*subtracts_mean=*/false);
}

void expand_rms_norm(Builder& builder, const Node& node) { expand_norm(builder, node, /*subtracts_mean=*/false); }

}  // namespace

extern constexpr Op rms_norm = {
    .name = "rms_norm",
    .inputs = {.min = 1, .max = 2},
    .attributes = {"eps", "axis"},
    .infer = infer_norm,
    .reference = interpret_rms_norm,
    .op_class = Composite{.expand = expand_rms_norm},
};

}  // namespace weft::graph::builtin

weft::Value weft::rms_norm(const Value& x, const std::optional<Value>& gain, double eps) {
  std::vector<Value> inputs = {x};
  if (gain) inputs.push_back(*gain);
  return graph::call(graph::builtin::rms_norm, inputs, {{"eps", eps}});
}
