#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op shift_right = pointwise<Typing::integral, ops::shift_right>(
    "shift_right", none, [](Whole a, Whole b) { return a >> (b < 0 || b >= 64 ? 64 : b); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::shift_right(const Value& a, const Value& b) {
  return graph::call(graph::builtin::shift_right, a, b);
}
