#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::tan(x); }

}  // namespace

extern constexpr Op tan = pointwise<Typing::floating, body>("tan", none, [](double x) { return std::tan(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::tan(const Value& x) { return graph::call(graph::builtin::tan, x); }
