#include <numeric>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

Types infer_sum(const Types& inputs, Attributes& attrs) {
  const DType type = inputs[0].type;
  if (type == DType::boolean) return infer_reduction(inputs[0], DType::i32, attrs);  // A count always fits.
  return infer_reduction(inputs[0], is_float(type) || type == DType::u64 ? type : DType::i64, attrs);
}

void interpret_sum(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  const Tensor rows = terms_in_rows(inputs[0], attrs);
  if (!is_float(rows.type())) {
    return reduce_rows(load_wholes(rows), outputs[0],
                       [](auto row) { return std::accumulate(row.begin(), row.end(), Whole{0}); });
  }
  const double initial = initial_or(attrs, -0.0);
  reduce_rows(load_elements(rows), outputs[0], [&](auto row) { return CompensatedSum(row).total() + initial; });
}

}  // namespace

extern constexpr Op sum = {
    .name = "sum",
    .aliases = {"reduce_sum"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axes", "keepdims", "initial"},
    .infer = infer_sum,
    .reference = interpret_sum,
    .op_class = Reduce{.reads = read_reduced_axes,
                       .term = element_as_term,
                       .combiner = combine_by_sum,
                       .finish = total_as_result,
                       .can_split = true,
                       .decompose = never_decomposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::sum(const Value& x, const std::vector<int>& axes, bool keepdims) {
  return graph::call_reduction(graph::builtin::sum, x, axes, keepdims);
}
