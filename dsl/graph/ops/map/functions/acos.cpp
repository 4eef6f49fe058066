#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::acos(x); }

}  // namespace

extern constexpr Op acos = pointwise<Typing::floating, body>("acos", none, [](double x) { return std::acos(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::acos(const Value& x) { return graph::call(graph::builtin::acos, x); }
