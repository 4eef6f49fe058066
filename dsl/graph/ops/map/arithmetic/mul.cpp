#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {
namespace {

struct Product {
  double operator()(double a, double b) const { return a * b; }
  /// The low 64 bits, since a whole product of two u64 may not fit.
  Whole operator()(Whole a, Whole b) const {
    return Whole{static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)};
  }
};

}  // namespace

extern constexpr Op mul = pointwise<Typing::promoted, ops::mul>("mul", {"multiply"}, Product());

}  // namespace weft::graph::builtin

weft::Value weft::operator*(const Value& a, const Value& b) { return graph::call(graph::builtin::mul, a, b); }
weft::Value weft::operator*(const Value& a, double b) { return a * graph::number_beside(a, b); }
weft::Value weft::operator*(double a, const Value& b) { return graph::number_beside(b, a) * b; }
