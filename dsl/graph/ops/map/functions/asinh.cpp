#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::asinh(x); }

}  // namespace

extern constexpr Op asinh = pointwise<Typing::floating, body>("asinh", none, [](double x) { return std::asinh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::asinh(const Value& x) { return graph::call(graph::builtin::asinh, x); }
