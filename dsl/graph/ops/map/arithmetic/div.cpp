#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op div = pointwise<Typing::floating, ops::div>("div", {"divide"}, std::divides<>());

}  // namespace weft::graph::builtin

weft::Value weft::operator/(const Value& a, const Value& b) { return graph::call(graph::builtin::div, a, b); }
weft::Value weft::operator/(const Value& a, double b) { return a / graph::number_beside(a, b); }
weft::Value weft::operator/(double a, const Value& b) { return graph::number_beside(b, a) / b; }
