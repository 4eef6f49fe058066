#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op ne = pointwise<Typing::comparison, ops::ne>("ne", {"not_equal"}, std::not_equal_to<>());

}  // namespace weft::graph::builtin

weft::Value weft::ne(const Value& a, const Value& b) { return graph::call(graph::builtin::ne, a, b); }
