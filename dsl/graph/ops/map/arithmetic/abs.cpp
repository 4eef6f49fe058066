#include <weft/functional.h>

#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

struct Magnitude {
  double operator()(double x) const { return std::fabs(x); }
  Whole operator()(Whole x) const { return x < 0 ? -x : x; }
};

/// The least integer of a signed type wraps to itself.
Halide::Expr body(const Halide::Expr& x) { return x.type().is_uint() ? x : Halide::cast(x.type(), Halide::abs(x)); }

}  // namespace

extern constexpr Op abs = pointwise<Typing::numeric, body>("abs", {"absolute"}, Magnitude());

}  // namespace weft::graph::builtin

weft::Value weft::functional::abs(const Value& x) { return graph::call(graph::builtin::abs, x); }
