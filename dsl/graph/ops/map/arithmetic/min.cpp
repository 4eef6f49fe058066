#include <weft/functional.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

/// A NaN on either side wins. Of two zeros it gives `b`.
Halide::Expr lesser(const Halide::Expr& a, const Halide::Expr& b) {
  return a.type().is_float() ? Halide::select(a < b || ops::ne(a, a), a, b) : Halide::min(a, b);
}

struct Minimum {
  double operator()(double a, double b) const { return a < b || std::isnan(a) ? a : b; }
  Whole operator()(Whole a, Whole b) const { return std::min(a, b); }
};

}  // namespace

extern constexpr Op min = pointwise<Typing::promoted, lesser>("min", {"minimum"}, Minimum());

}  // namespace weft::graph::builtin

weft::Value weft::functional::minimum(const Value& a, const Value& b) { return graph::call(graph::builtin::min, a, b); }
