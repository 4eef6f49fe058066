#include "dsl/graph/ops/pointwise.h"
#include "generators/ops/activations.h"

namespace weft::graph::builtin {

extern constexpr Op silu =
    pointwise<Typing::floating, ops::silu>("silu", none, [](double x) { return x / (1 + std::exp(-x)); });

}  // namespace weft::graph::builtin

weft::Value weft::silu(const Value& x) { return graph::call(graph::builtin::silu, x); }
