#include <weft/functional.h>

#include "dsl/graph/ops/define.h"
#include "generators/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Types infer_expand(const Types& inputs, Attributes& attrs) {
  const TensorType result{inputs[0].type, normal_dims(attrs, "shape")};
  check_shape(result.shape);
  if (broadcast(inputs[0].shape, result.shape) != result.shape)
    fail("{} does not broadcast to {}", to_string(inputs[0]), to_string(result));
  return {result};
}

}  // namespace

extern constexpr Op expand = {
    .name = "expand",
    .aliases = {"broadcast_to"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"shape"},
    .infer = infer_expand,
    .reference = [](const TensorList& inputs, const TensorList& outputs,
                    const Attributes&) { outputs[0].copy_from(broadcast_view(inputs[0], outputs[0].shape())); },
    .op_class = Indexed{.reads = [](const TypedNode&) { return std::vector<IndexMap>{{0, Broadcast()}}; },
                        .body = [](const Exprs& x, const OutputElement&) { return x[0]; }},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::expand(const Value& x, const Dims& shape) {
  return graph::call(graph::builtin::expand, {x}, {{"shape", shape}});
}
