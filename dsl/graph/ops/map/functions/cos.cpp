#include <cmath>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op cos = pointwise<Typing::floating, ops::cos>("cos", none, [](double x) { return std::cos(x); });

}  // namespace weft::graph::builtin

namespace weft {

Value cos(const Value& x) { return graph::call(graph::builtin::cos, x); }

}  // namespace weft
