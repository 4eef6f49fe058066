#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op gt = pointwise<Typing::comparison, ops::gt>("gt", {"greater"}, std::greater<>());

}  // namespace weft::graph::builtin

weft::Value weft::gt(const Value& a, const Value& b) { return graph::call(graph::builtin::gt, a, b); }
