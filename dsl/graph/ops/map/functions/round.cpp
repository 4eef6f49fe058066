#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::round(x); }

}  // namespace

extern constexpr Op round =
    pointwise<Typing::floating, body>("round", none, [](double x) { return std::nearbyint(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::round(const Value& x) { return graph::call(graph::builtin::round, x); }
