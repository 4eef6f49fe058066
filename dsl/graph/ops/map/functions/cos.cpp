#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op cos = pointwise<Typing::floating, ops::cos>("cos", none, [](double x) { return std::cos(x); });

}  // namespace weft::graph::builtin

weft::Value weft::cos(const Value& x) { return graph::call(graph::builtin::cos, x); }
