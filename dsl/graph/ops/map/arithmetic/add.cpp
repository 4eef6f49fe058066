#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op add = pointwise<Typing::promoted, ops::add>("add", none, std::plus<>());

}  // namespace weft::graph::builtin

weft::Value weft::operator+(const Value& a, const Value& b) { return graph::call(graph::builtin::add, a, b); }
weft::Value weft::operator+(const Value& a, double b) { return a + graph::number_beside(a, b); }
weft::Value weft::operator+(double a, const Value& b) { return graph::number_beside(b, a) + b; }
