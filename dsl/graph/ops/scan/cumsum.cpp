#include <weft/functional.h>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

Types infer_cumsum(const Types& inputs, Attributes& attrs) {
  const auto& [type, shape] = inputs[0];
  // NumPy would flatten the input, and PyTorch and ONNX have no default.
  if (!attrs.contains("axis") && shape.size() > 1) fail("the attribute axis is missing");
  normal_axis(attrs, inputs[0], 0);
  return {{is_float(type) || type == DType::u64 ? type : DType::i64, shape}};
}

void interpret_cumsum(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const AroundAxis around = around_axis(inputs[0].shape(), axis_attr(attrs));
  const auto accumulate = [&](auto values, const auto zero, const auto& add) {
    for (std::int64_t line = 0; line < around.outer * around.inner; ++line) {
      auto sum = zero;
      for (std::int64_t i = 0; i < around.extent; ++i) {
        auto& value = values[(line / around.inner * around.extent + i) * around.inner + line % around.inner];
        value = add(sum, value);
      }
    }
    store_elements(values, outputs[0]);
  };
  if (!is_float(inputs[0].type())) {
    return accumulate(load_wholes(inputs[0]), Whole{0}, [](Whole& sum, Whole term) { return sum += term; });
  }
  accumulate(load_elements(inputs[0]), CompensatedSum(), [](CompensatedSum& sum, double term) {
    sum.add(term);
    return sum.total();
  });
}

IndexMap read_prefix(const TypedNode& node) {
  const int axis = axis_attr(node.attrs);
  return {0, same_except(node.output.shape.size(), axis, coordinate::Prefix{axis})};
}

}  // namespace

extern constexpr Op cumsum = {
    .name = "cumsum",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis"},
    .infer = infer_cumsum,
    .reference = interpret_cumsum,
    .op_class = Scan{.reads = read_prefix, .combiner = combine_by_sum},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::cumsum(const Value& x, int axis) {
  return graph::call(graph::builtin::cumsum, {x}, {{"axis", axis}});
}
