#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op sqrt = pointwise<Typing::floating, ops::sqrt>("sqrt", none, [](double x) { return std::sqrt(x); });

}  // namespace weft::graph::builtin

weft::Value weft::sqrt(const Value& x) { return graph::call(graph::builtin::sqrt, x); }
