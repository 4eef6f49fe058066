#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

Halide::Expr logarithm(const Halide::Expr& x) { return Halide::log(x); }

}  // namespace

extern constexpr Op log = pointwise<Typing::floating, logarithm>("log", none, [](double x) { return std::log(x); });

}  // namespace weft::graph::builtin

weft::Value weft::functional::log(const Value& x) { return graph::call(graph::builtin::log, x); }
