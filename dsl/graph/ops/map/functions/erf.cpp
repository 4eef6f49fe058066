#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op erf = pointwise<Typing::floating, ops::erf>("erf", none, [](double x) { return std::erf(x); });

}  // namespace weft::graph::builtin

weft::Value weft::erf(const Value& x) { return graph::call(graph::builtin::erf, x); }
