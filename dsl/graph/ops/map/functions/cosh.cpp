#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::cosh(x); }

}  // namespace

extern constexpr Op cosh = pointwise<Typing::floating, body>("cosh", none, [](double x) { return std::cosh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::cosh(const Value& x) { return graph::call(graph::builtin::cosh, x); }
