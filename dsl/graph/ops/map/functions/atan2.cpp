#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& a, const Halide::Expr& b) { return Halide::atan2(a, b); }

}  // namespace

extern constexpr Op atan2 =
    pointwise<Typing::floating, body>("atan2", none, [](double a, double b) { return std::atan2(a, b); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::atan2(const Value& a, const Value& b) { return graph::call(graph::builtin::atan2, a, b); }
