#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& a, const Halide::Expr& b) { return Halide::pow(a, b); }

}  // namespace

extern constexpr Op pow =
    pointwise<Typing::floating, body>("pow", {"power"}, [](double a, double b) { return std::pow(a, b); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::pow(const Value& a, const Value& b) { return graph::call(graph::builtin::pow, a, b); }
