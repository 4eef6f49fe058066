#include <weft/functional.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

Types infer_cummax(const Types& inputs, Attributes& attrs) {
  return infer_along_axis(inputs[0], inputs[0].type, attrs);
}

void interpret_cummax(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (!is_float(inputs[0].type())) {
    return scan_lines(load_wholes(inputs[0]), outputs[0], attrs, Whole{std::numeric_limits<std::int64_t>::min()},
                      [](Whole& peak, Whole x) { return peak = std::max(peak, x); });
  }
  scan_lines(load_elements(inputs[0]), outputs[0], attrs, -HUGE_VAL,
             [](double& peak, double x) { return peak = greatest_of({&x, 1}, peak); });
}

}  // namespace

extern constexpr Op cummax = {
    .name = "cummax",
    .inputs = {.min = 1, .max = 1},
    .attributes = {"axis"},
    .infer = infer_cummax,
    .reference = interpret_cummax,
    .op_class = Scan{.reads = read_prefix, .combiner = combine_by_max},
};

}  // namespace weft::graph::builtin

weft::Value weft::functional::cummax(const Value& x, int axis) {
  return graph::call(graph::builtin::cummax, {x}, {{"axis", axis}});
}
