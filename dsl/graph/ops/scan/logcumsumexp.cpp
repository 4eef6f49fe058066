#include <weft/functional.h>

#include <cmath>

#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

Types infer_logcumsumexp(const Types& inputs, Attributes& attrs) {
  return infer_along_axis(inputs[0], is_float(inputs[0].type) ? inputs[0].type : DType::f32, attrs);
}

void interpret_logcumsumexp(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  scan_lines(load_elements(inputs[0]), outputs[0], attrs, -HUGE_VAL, [](double& total, double x) {
    if (std::isinf(x) && x == total) return x;
    return total = (x > total ? x : total) + std::log1p(std::exp(-std::abs(x - total)));
  });
}

Halide::Expr log_of_sum(const Halide::Expr& a, const Halide::Expr& b) {
  const Halide::Expr ratio = Halide::exp(Halide::select(a == b, ops::constant(a.type(), 0), -Halide::abs(a - b)));
  // The second term restores what rounding took from a ratio that is far below 1.
  const Halide::Expr near = ratio + 1;
  return ops::max(a, b) + (Halide::log(near) + Halide::strict_float((ratio - (near - 1)) / near));
}

ops::Reducer combine_by_log_sum(const Halide::Type& type, bool /*orders_zeros*/) {
  return {ops::constant(type, -HUGE_VAL), log_of_sum, /*rounds=*/true};
}

}  // namespace

extern constexpr Op logcumsumexp = {
    .name = "logcumsumexp",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis"},
    .infer = infer_logcumsumexp,
    .reference = interpret_logcumsumexp,
    .op_class = Scan{.reads = read_prefix, .combiner = combine_by_log_sum},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::logcumsumexp(const Value& x, int axis) {
  return graph::call(graph::builtin::logcumsumexp, {x}, {{"axis", axis}});
}
