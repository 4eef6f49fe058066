#include "dsl/graph/ops/pointwise.h"

namespace weft::graph::builtin {

extern constexpr Op select = pointwise<Typing::select, ops::select>(
    "select", {"where"}, [](auto condition, auto a, auto b) { return condition != 0 ? a : b; });

}  // namespace weft::graph::builtin

weft::Value weft::select(const Value& condition, const Value& a, const Value& b) {
  return graph::call(graph::builtin::select, {condition, a, b}, {});
}
