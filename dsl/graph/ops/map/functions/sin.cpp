#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op sin = pointwise<Typing::floating, ops::sin>("sin", none, [](double x) { return std::sin(x); });

}  // namespace weft::graph::builtin

weft::Value weft::sin(const Value& x) { return graph::call(graph::builtin::sin, x); }
