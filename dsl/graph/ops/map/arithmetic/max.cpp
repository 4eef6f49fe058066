#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

struct Maximum {
  double operator()(double a, double b) const { return max_or_nan(a, b); }
  Whole operator()(Whole a, Whole b) const { return std::max(a, b); }
};

}  // namespace

extern constexpr Op max = pointwise<Typing::promoted, ops::max>("max", {"maximum"}, Maximum());

}  // namespace weft::graph::builtin

weft::Value weft::maximum(const Value& a, const Value& b) { return graph::call(graph::builtin::max, a, b); }
