#include "dsl/graph/ops/rows.h"

namespace weft::graph {
namespace {

void interpret_rms_norm(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  normalise(inputs, outputs[0], attrs, /*centre=*/false);
}

void expand_rms_norm(Builder& builder, const Node& node) { expand_norm(builder, node, /*centre=*/false); }

}  // namespace

namespace builtin {
extern constexpr Op rms_norm = {
    .name = "rms_norm",
    .aliases = none,
    .inputs = {.min = 1, .max = 2},
    .attributes = {"eps", "axis"},
    .check = has_one_output,
    .infer = infer_norm,
    .reference = interpret_rms_norm,
    .op_class = Composite{.expand = expand_rms_norm},
};
}

}  // namespace weft::graph

namespace weft {

Value rms_norm(const Value& x, const std::optional<Value>& gain, double eps) {
  std::vector<Value> inputs = {x};
  if (gain) inputs.push_back(*gain);
  return graph::call(graph::builtin::rms_norm, inputs, {{"eps", eps}});
}

}  // namespace weft
