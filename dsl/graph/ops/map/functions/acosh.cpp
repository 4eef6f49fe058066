#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::acosh(x); }

}  // namespace

extern constexpr Op acosh = pointwise<Typing::floating, body>("acosh", none, [](double x) { return std::acosh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::acosh(const Value& x) { return graph::call(graph::builtin::acosh, x); }
