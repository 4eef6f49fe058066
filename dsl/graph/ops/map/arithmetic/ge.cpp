#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op ge = pointwise<Typing::comparison, ops::ge>("ge", {"greater_equal"}, std::greater_equal<>());

}  // namespace weft::graph::builtin

weft::Value weft::ge(const Value& a, const Value& b) { return graph::call(graph::builtin::ge, a, b); }
