#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

Types infer_reduce_max(const Types& inputs, Attributes& attrs) {
  return infer_reduction(inputs[0], inputs[0].type, attrs);
}

void interpret_reduce_max(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor rows = terms_in_rows(inputs[0], attrs);
  if (!is_float(rows.type())) {
    return reduce_rows(load_wholes(rows), outputs[0], [](auto row) { return std::ranges::max(row); });
  }
  const double initial = initial_or(attrs, -HUGE_VAL);
  reduce_rows(load_elements(rows), outputs[0], [&](auto row) { return greatest_of(row, initial); });
}

}  // namespace

extern constexpr Op reduce_max = {
    .name = "reduce_max",
    .aliases = {"max"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axes", "keepdims", "initial"},
    .infer = infer_reduce_max,
    .reference = interpret_reduce_max,
    .op_class = Reduce{.reads = read_reduced_axes,
                       .term = element_as_term,
                       .combiner = combine_by_max,
                       .finish = total_as_result,
                       .can_split = true,
                       .decompose = never_decomposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::reduce_max(const Value& x, const std::vector<int>& axes, bool keepdims) {
  return graph::call_reduction(graph::builtin::reduce_max, x, axes, keepdims);
}
