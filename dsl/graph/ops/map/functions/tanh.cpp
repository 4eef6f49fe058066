#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op tanh = pointwise<Typing::floating, ops::tanh>("tanh", none, [](double x) { return std::tanh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::tanh(const Value& x) { return graph::call(graph::builtin::tanh, x); }
