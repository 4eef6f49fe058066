#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op cast = {
    .name = "cast",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"type"},
    .infer = [](const Types& inputs, Attributes& attrs) { return infer_pointwise(Typing::cast, inputs, attrs); },
    .reference = [](const TensorList& inputs, const TensorList& outputs,
                    const Attributes&) { cast_elements(inputs[0], outputs[0]); },
    .op_class = Pointwise{.typing = Typing::cast, .body = [](const Exprs& x) { return x[0]; }},
};

}  // namespace weft::graph::builtin

weft::Value weft::cast(const Value& x, DType type) {
  return graph::call(graph::builtin::cast, {x}, {{"type", to_string(type)}});
}
