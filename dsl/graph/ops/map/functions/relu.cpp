#include "dsl/graph/ops/pointwise.h"
#include "generators/ops/activations.h"

namespace weft::graph::builtin {

extern constexpr Op relu = pointwise<Typing::numeric, ops::relu>("relu", none, [](auto x) { return x < 0 ? 0 : x; });

}  // namespace weft::graph::builtin

weft::Value weft::relu(const Value& x) { return graph::call(graph::builtin::relu, x); }
