#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/pooling.h"

namespace weft::graph::builtin {
namespace {

void interpret_max_pool(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor& x = inputs[0];
  if (is_float(x.type())) {
    return reduce_windows(load_elements(x), x.shape(), outputs[0], attrs,
                          [](auto window) { return greatest_of(window, -HUGE_VAL); });
  }
  // A dilated window can miss the input altogether.
  const Whole least = is_signed_integer(x.type()) ? -(Whole{1} << (8 * size_of(x.type()) - 1)) : 0;
  reduce_windows(load_wholes(x), x.shape(), outputs[0], attrs,
                 [&](auto window) { return window.empty() ? least : std::ranges::max(window); });
}

/// Bools are taken as unsigned, so that the identity, which a window of nothing but padding gives, is false.
Halide::Expr pooled_term(const Halide::Expr& element, const Halide::Expr& /*position*/, const Halide::Type& type) {
  return ops::convert(element.type().is_bool() ? Halide::UInt(8) : type, element);
}

}  // namespace

extern constexpr Op max_pool = {
    .name = "max_pool",
    .inputs = {.min = 1, .max = 1},
    .attributes = pooling_attributes,
    .infer = [](const Types& inputs, Attributes& attrs) { return infer_pooling(inputs[0], inputs[0].type, attrs); },
    .reference = interpret_max_pool,
    .op_class = Reduce{.reads = read_windows,
                       .term = pooled_term,
                       .combiner = combine_by_max,
                       .finish = total_as_result,
                       .can_split = false,
                       .decompose = never_decomposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::max_pool(const Value& x, const Pooling& windows) {
  return graph::call_pooling(graph::builtin::max_pool, x, windows);
}
