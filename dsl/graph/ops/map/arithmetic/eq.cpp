#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op eq = pointwise<Typing::comparison, ops::eq>("eq", {"equal"}, std::equal_to<>());

}  // namespace weft::graph::builtin

weft::Value weft::eq(const Value& a, const Value& b) { return graph::call(graph::builtin::eq, a, b); }
