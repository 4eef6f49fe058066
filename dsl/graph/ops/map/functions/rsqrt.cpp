#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op rsqrt =
    pointwise<Typing::floating, ops::rsqrt>("rsqrt", none, [](double x) { return 1 / std::sqrt(x); });

}  // namespace weft::graph::builtin

weft::Value weft::rsqrt(const Value& x) { return graph::call(graph::builtin::rsqrt, x); }
