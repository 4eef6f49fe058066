#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op exp = pointwise<Typing::floating, ops::exp>("exp", none, [](double x) { return std::exp(x); });

}  // namespace weft::graph::builtin

weft::Value weft::exp(const Value& x) { return graph::call(graph::builtin::exp, x); }
