#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr body(const Halide::Expr& x) { return Halide::atanh(x); }

}  // namespace

extern constexpr Op atanh = pointwise<Typing::floating, body>("atanh", none, [](double x) { return std::atanh(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::atanh(const Value& x) { return graph::call(graph::builtin::atanh, x); }
