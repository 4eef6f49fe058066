#include <weft/functional.h>

#include <numeric>

#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

Types infer_prod(const Types& inputs, Attributes& attrs) {
  return infer_reduction(inputs[0], accumulated_type(inputs[0].type), attrs);
}

void interpret_prod(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor rows = terms_in_rows(inputs[0], attrs);
  if (is_float(rows.type())) {
    return reduce_rows(load_elements(rows), outputs[0],
                       [](auto row) { return std::accumulate(row.begin(), row.end(), 1.0, std::multiplies()); });
  }
  reduce_rows(load_wholes(rows), outputs[0],
              [](auto row) { return std::accumulate(row.begin(), row.end(), Whole{1}, wrapping_product); });
}

}  // namespace

extern constexpr Op prod = {
    .name = "prod",
    .aliases = {"reduce_prod"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axes", "keepdims"},
    .infer = infer_prod,
    .reference = interpret_prod,
    .op_class = Reduce{.reads = read_reduced_axes,
                       .term = element_as_term,
                       .combiner = combine_by_product,
                       .finish = total_as_result,
                       .can_split = false,
                       .decompose = never_decomposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::prod(const Value& x, const std::vector<int>& axes, bool keepdims) {
  return graph::call_reduction(graph::builtin::prod, x, axes, keepdims);
}
