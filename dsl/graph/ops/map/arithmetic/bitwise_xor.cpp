#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& a, const Halide::Expr& b) { return a ^ b; }

}  // namespace

extern constexpr Op bitwise_xor = pointwise<Typing::integral, body>("bitwise_xor", none, std::bit_xor<>());

}  // namespace weft::graph::builtin

weft::Value weft::functional::bitwise_xor(const Value& a, const Value& b) {
  return graph::call(graph::builtin::bitwise_xor, a, b);
}
