#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::sinh(x); }

}  // namespace

extern constexpr Op sinh = pointwise<Typing::floating, body>("sinh", none, [](double x) { return std::sinh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::sinh(const Value& x) { return graph::call(graph::builtin::sinh, x); }
