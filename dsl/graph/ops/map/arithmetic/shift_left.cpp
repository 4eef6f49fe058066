#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op shift_left = pointwise<Typing::integral, ops::shift_left>("shift_left", none, [](Whole a, Whole b) {
  return b < 0 || b >= 64 ? 0 : static_cast<Whole>(static_cast<std::uint64_t>(a) << b);
});

}  // namespace weft::graph::builtin

weft::Value weft::functional::shift_left(const Value& a, const Value& b) {
  return graph::call(graph::builtin::shift_left, a, b);
}
