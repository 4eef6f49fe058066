#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& a, const Halide::Expr& b) {
  if (a.type().is_uint()) return a / b;
  const Halide::Expr zero = ops::constant(a.type(), 0), truncated = Halide::div_round_to_zero(a, b);
  const Halide::Expr is_above = Halide::mod_round_to_zero(a, b) != zero && (a < zero) != (b < zero);
  return ops::sub(truncated, Halide::cast(a.type(), is_above));
}

}  // namespace

extern constexpr Op floor_divide = pointwise<Typing::integral, body>("floor_divide", none, [](Whole a, Whole b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
});

}  // namespace weft::graph::builtin

weft::Value weft::functional::floor_divide(const Value& a, const Value& b) {
  return graph::call(graph::builtin::floor_divide, a, b);
}
