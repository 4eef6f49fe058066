#include <weft/functional.h>

#include <algorithm>

#include "dsl/graph/ops/define.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::graph::builtin {
namespace {

Types infer_bitcast(const Types& inputs, Attributes& attrs) {
  const DType from = inputs[0].type, to = normal_type(attrs, "type");
  if (size_of(from) != size_of(to)) fail("{} and {} differ in size", to_string(from), to_string(to));
  for (const DType type : {from, to}) {
    // Kernels hold 16-bit floats as f32, which does not keep every NaN's bits.
    if (type == DType::boolean || compute_type(type) != type) fail("it does not take {}", to_string(type));
  }
  return {{to, inputs[0].shape}};
}

}  // namespace

extern constexpr Op bitcast = {
    .name = "bitcast",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"type"},
    .infer = infer_bitcast,
    .reference =
        [](const TensorList& inputs, const TensorList& outputs, const Attributes&) {
          std::copy_n(inputs[0].data<char>(), outputs[0].bytes(), outputs[0].data<char>());
        },
    .op_class = Indexed{.reads = [](const TypedNode&) { return std::vector<IndexMap>{{0, Broadcast()}}; },
                        .body =
                            [](const Exprs& x, const OutputElement& at) {
                              return Halide::reinterpret(halide_type(at.node.output.type),
                                                         Halide::cast(halide_type(at.node.inputs[0].type), x[0]));
                            }},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::bitcast(const Value& x, DType type) {
  return graph::call(graph::builtin::bitcast, {x}, {{"type", to_string(type)}});
}
