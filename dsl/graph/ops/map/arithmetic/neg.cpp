#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op neg = pointwise<Typing::numeric, ops::neg>("neg", {"negative"}, std::negate<>());

}  // namespace weft::graph::builtin

weft::Value weft::operator-(const Value& x) { return graph::call(graph::builtin::neg, x); }
