#include <weft/functional.h>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/scans.h"

namespace weft::graph::builtin {
namespace {

Types infer_cumsum(const Types& inputs, Attributes& attrs) {
  return infer_along_axis(inputs[0], accumulated_type(inputs[0].type), attrs);
}

void interpret_cumsum(const TensorList& inputs, const TensorList& outputs, const Attributes& attrs) {
  if (!is_float(inputs[0].type())) {
    return scan_lines(load_wholes(inputs[0]), outputs[0], attrs, Whole{0},
                      [](Whole& sum, Whole x) { return sum += x; });
  }
  scan_lines(load_elements(inputs[0]), outputs[0], attrs, CompensatedSum(), [](CompensatedSum& sum, double term) {
    sum.add(term);
    return sum.total();
  });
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
