#include <weft/functional.h>

#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

Types infer_cumprod(const Types& inputs, Attributes& attrs) {
  return infer_along_axis(inputs[0], accumulated_type(inputs[0].type), attrs);
}

void interpret_cumprod(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (is_float(inputs[0].type())) {
    return scan_lines(load_elements(inputs[0]), outputs[0], attrs, 1.0, [](double& all, double x) { return all *= x; });
  }
  scan_lines(load_wholes(inputs[0]), outputs[0], attrs, Whole{1},
             [](Whole& all, Whole x) { return all = wrapping_product(all, x); });
}

}  // namespace

extern constexpr Op cumprod = {
    .name = "cumprod",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis"},
    .infer = infer_cumprod,
    .reference = interpret_cumprod,
    .op_class = Scan{.reads = read_prefix, .combiner = combine_by_product},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::cumprod(const Value& x, int axis) {
  return graph::call(graph::builtin::cumprod, {x}, {{"axis", axis}});
}
