#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/reductions.h"

namespace weft::graph::builtin {
namespace {

Types infer_mean(const Types& inputs, Attributes& attrs) {
  return infer_reduction(inputs[0], is_float(inputs[0].type) ? inputs[0].type : DType::f32, attrs);
}

void interpret_mean(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  reduce_rows(load_elements(terms_in_rows(inputs[0], attrs)), outputs[0],
              [](auto row) { return CompensatedSum(row).mean(row.size()); });
}

Halide::Expr divide_by_count(const Halide::Expr& total, const Halide::Expr& count) {
  return Halide::Internal::is_const_one(count) ? total : total / Halide::cast(total.type(), count);
}

}  // namespace

extern constexpr Op mean = {
    .name = "mean",
    .aliases = {"reduce_mean"},
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axes", "keepdims"},
    .infer = infer_mean,
    .reference = interpret_mean,
    .op_class = Reduce{.reads = read_reduced_axes,
                       .term = element_as_term,
                       .combiner = combine_by_sum,
                       .finish = divide_by_count,
                       .can_split = true,
                       .decompose = never_decomposed},
};

}  // namespace weft::graph::builtin

weft::Value weft::mean(const Value& x, const std::vector<int>& axes, bool keepdims) {
  return graph::call_reduction(graph::builtin::mean, x, axes, keepdims);
}
