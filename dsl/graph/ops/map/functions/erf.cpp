#include <cmath>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op erf = pointwise<Typing::floating, ops::erf>("erf", none, [](double x) { return std::erf(x); });

}  // namespace weft::graph::builtin

namespace weft {

Value erf(const Value& x) { return graph::call(graph::builtin::erf, x); }

}  // namespace weft
