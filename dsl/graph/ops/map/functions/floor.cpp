#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::floor(x); }

}  // namespace

extern constexpr Op floor = pointwise<Typing::floating, body>("floor", none, [](double x) { return std::floor(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::floor(const Value& x) { return graph::call(graph::builtin::floor, x); }
