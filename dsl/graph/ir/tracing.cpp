#include "dsl/graph/ir/tracing.h"

#include "dsl/graph/ir/elements.h"

namespace weft::graph {

Value call(const Op& op, const std::vector<Value>& inputs, const Attributes& attrs) {
  return apply_op(op, inputs, attrs)[0];
}

Value call(const Op& op, const Value& x) { return call(op, {x}, Attributes()); }

Value call(const Op& op, const Value& a, const Value& b) { return call(op, {a, b}, Attributes()); }

Value number_beside(const Value& other, double number) {
  if (!is_float(other.type())) {
    for (const DType type : {other.type() == DType::boolean ? DType::i32 : other.type(), DType::i64}) {
      if (holds(type, number)) return scalar(number, type);
    }
    return scalar(number, DType::f32);
  }
  // Of two values of rank 0, the wider gives the result its type.
  return scalar(number, other.shape().empty() ? other.type() : compute_type(other.type()));
}

Attributes listing(const char* name, const std::vector<int>& axes) {
  return axes.empty() ? Attributes{} : Attributes{{name, Dims(axes.begin(), axes.end())}};
}

}  // namespace weft::graph
