#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op le = pointwise<Typing::comparison, ops::le>("le", {"less_equal"}, std::less_equal<>());

}  // namespace weft::graph::builtin

weft::Value weft::le(const Value& a, const Value& b) { return graph::call(graph::builtin::le, a, b); }
