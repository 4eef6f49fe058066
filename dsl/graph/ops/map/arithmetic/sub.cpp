#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op sub = pointwise<Typing::numeric, ops::sub>("sub", {"subtract"}, std::minus<>());

}  // namespace weft::graph::builtin

weft::Value weft::operator-(const Value& a, const Value& b) { return graph::call(graph::builtin::sub, a, b); }
weft::Value weft::operator-(const Value& a, double b) { return a - graph::number_beside(a, b); }
weft::Value weft::operator-(double a, const Value& b) { return graph::number_beside(b, a) - b; }
