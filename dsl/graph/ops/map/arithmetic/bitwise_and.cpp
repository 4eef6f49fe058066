#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& a, const Halide::Expr& b) { return a & b; }

}  // namespace

extern constexpr Op bitwise_and = pointwise<Typing::integral, body>("bitwise_and", none, std::bit_and<>());

}  // namespace weft::graph::builtin

weft::Value weft::functional::bitwise_and(const Value& a, const Value& b) {
  return graph::call(graph::builtin::bitwise_and, a, b);
}
