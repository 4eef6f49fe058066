#include <numbers>

#include "dsl/graph/ops/pointwise.h"
#include "generators/ops/activations.h"

namespace weft::graph::builtin {

extern constexpr Op gelu = pointwise<Typing::floating, ops::gelu>(
    "gelu", none, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });

}  // namespace weft::graph::builtin

weft::Value weft::gelu(const Value& x) { return graph::call(graph::builtin::gelu, x); }
