#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op cast = {
    .name = "cast",
    .aliases = none,
    .inputs = {.min = 1, .max = 1},
    .attributes = {"type"},
    .check = has_one_output,
    .infer = [](const Types& inputs, Attributes& attrs) { return infer_pointwise(Typing::cast, inputs, attrs); },
    .reference = [](const TensorList& inputs, const TensorList& outputs,
                    const Attributes&) { cast_elements(inputs[0], outputs[0]); },
    .op_class = Pointwise{.typing = Typing::cast, .body = [](const Exprs& x) { return x[0]; }},
};

}  // namespace weft::graph::builtin

namespace weft {

Value cast(const Value& x, DType type) { return graph::call(graph::builtin::cast, {x}, {{"type", to_string(type)}}); }

}  // namespace weft
