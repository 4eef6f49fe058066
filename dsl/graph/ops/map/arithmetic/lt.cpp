#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op lt = pointwise<Typing::comparison, ops::lt>("lt", {"less"}, std::less<>());

}  // namespace weft::graph::builtin

weft::Value weft::lt(const Value& a, const Value& b) { return graph::call(graph::builtin::lt, a, b); }
