#include <weft/functional.h>

#include <cmath>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph {
namespace {

Halide::Expr logarithm(const Halide::Expr& x) { return Halide::log(x); }

}  // namespace

namespace builtin {
extern constexpr Op log = pointwise<Typing::floating, logarithm>("log", none, [](double x) { return std::log(x); });
}  // namespace builtin

}  // namespace weft::graph

namespace weft::functional {

Value log(const Value& x) { return graph::call(graph::builtin::log, x); }

}  // namespace weft::functional
