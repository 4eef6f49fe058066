#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::asin(x); }

}  // namespace

extern constexpr Op asin = pointwise<Typing::floating, body>("asin", none, [](double x) { return std::asin(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::asin(const Value& x) { return graph::call(graph::builtin::asin, x); }
