// A function for each op, over `apply`.

#include <weft/trace.h>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/op_table.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

Value call(const char* op, const std::vector<Value>& inputs, const Attributes& attrs = {}) {
  return weft::apply(op, inputs, attrs)[0];
}

Value number_beside(const Value& other, double number) {
  if (!is_float(other.type())) {
    for (const DType type : {other.type() == DType::boolean ? DType::i32 : other.type(), DType::i64}) {
      if (graph::holds(type, number)) return scalar(number, type);
    }
    return scalar(number, DType::f32);
  }
  // Of two values of rank 0, the wider gives the result its type.
  return scalar(number, other.shape().empty() ? other.type() : graph::compute_type(other.type()));
}

/// The attribute that lists these axes, or none if there are none.
Attributes listing(const char* name, const std::vector<int>& axes) {
  return axes.empty() ? Attributes{} : Attributes{{name, Dims(axes.begin(), axes.end())}};
}

Value reduce(const char* op, const Value& x, const std::vector<int>& axes, bool keepdims) {
  Attributes attrs = listing("axes", axes);
  attrs["keepdims"] = keepdims;
  return call(op, {x}, attrs);
}

}  // namespace

Value scalar(double value, DType type) { return call("constant", {}, {{"value", value}, {"type", to_string(type)}}); }

Value operator+(const Value& a, const Value& b) { return call("add", {a, b}); }
Value operator+(const Value& a, double b) { return a + number_beside(a, b); }
Value operator+(double a, const Value& b) { return number_beside(b, a) + b; }
Value operator-(const Value& a, const Value& b) { return call("sub", {a, b}); }
Value operator-(const Value& a, double b) { return a - number_beside(a, b); }
Value operator-(double a, const Value& b) { return number_beside(b, a) - b; }
Value operator*(const Value& a, const Value& b) { return call("mul", {a, b}); }
Value operator*(const Value& a, double b) { return a * number_beside(a, b); }
Value operator*(double a, const Value& b) { return number_beside(b, a) * b; }
Value operator/(const Value& a, const Value& b) { return call("div", {a, b}); }
Value operator/(const Value& a, double b) { return a / number_beside(a, b); }
Value operator/(double a, const Value& b) { return number_beside(b, a) / b; }
Value operator-(const Value& x) { return call("neg", {x}); }

Value exp(const Value& x) { return call("exp", {x}); }
Value sqrt(const Value& x) { return call("sqrt", {x}); }
Value rsqrt(const Value& x) { return call("rsqrt", {x}); }
Value erf(const Value& x) { return call("erf", {x}); }
Value tanh(const Value& x) { return call("tanh", {x}); }
Value sin(const Value& x) { return call("sin", {x}); }
Value cos(const Value& x) { return call("cos", {x}); }
Value relu(const Value& x) { return call("relu", {x}); }
Value gelu(const Value& x) { return call("gelu", {x}); }
Value silu(const Value& x) { return call("silu", {x}); }
Value maximum(const Value& a, const Value& b) { return call("max", {a, b}); }
Value eq(const Value& a, const Value& b) { return call("eq", {a, b}); }
Value ne(const Value& a, const Value& b) { return call("ne", {a, b}); }
Value lt(const Value& a, const Value& b) { return call("lt", {a, b}); }
Value le(const Value& a, const Value& b) { return call("le", {a, b}); }
Value gt(const Value& a, const Value& b) { return call("gt", {a, b}); }
Value ge(const Value& a, const Value& b) { return call("ge", {a, b}); }
Value select(const Value& condition, const Value& a, const Value& b) { return call("select", {condition, a, b}); }
Value cast(const Value& x, DType type) { return call("cast", {x}, {{"type", to_string(type)}}); }

Value sum(const Value& x, const std::vector<int>& axes, bool keepdims) { return reduce("sum", x, axes, keepdims); }
Value mean(const Value& x, const std::vector<int>& axes, bool keepdims) { return reduce("mean", x, axes, keepdims); }
Value reduce_max(const Value& x, const std::vector<int>& axes, bool keepdims) {
  return reduce("reduce_max", x, axes, keepdims);
}

Value matmul(const Value& a, const Value& b, std::optional<DType> type) {
  return call("matmul", {a, b}, {{"type", to_string(type.value_or(a.type()))}});
}

Value reshape(const Value& x, const Dims& shape) { return call("reshape", {x}, {{"shape", shape}}); }

Value transpose(const Value& x, const std::vector<int>& perm) { return call("transpose", {x}, listing("perm", perm)); }

Value slice(const Value& x, int axis, const Dim& start, const Dim& stop, std::int64_t step) {
  return call("slice", {x}, {{"axis", axis}, {"start", Dims{start}}, {"stop", Dims{stop}}, {"step", step}});
}

std::vector<Value> split(const Value& x, int axis, const Dims& sizes) {
  return weft::apply("split", {x}, {{"axis", axis}, {"sizes", sizes}});
}

Value concat(const std::vector<Value>& values, int axis) { return call("concat", values, {{"axis", axis}}); }

Value gather(const Value& data, const Value& indices, int axis) {
  return call("gather", {data, indices}, {{"axis", axis}});
}

Value rot_pairs(const Value& x) { return call("rot_pairs", {x}); }

Value causal_mask(const Value& x, double fill) { return call("causal_mask", {x}, {{"fill", fill}}); }

Value softmax(const Value& x, int axis) { return call("softmax", {x}, {{"axis", axis}}); }

Value rms_norm(const Value& x, const std::optional<Value>& gain, double eps) {
  std::vector<Value> inputs = {x};
  if (gain) inputs.push_back(*gain);
  return call("rms_norm", inputs, {{"eps", eps}});
}

Value layer_norm(const Value& x, const std::optional<Value>& gain, const std::optional<Value>& bias, double eps) {
  if (bias && !gain) throw Error(Error::bad_graph, "layer_norm: a bias needs a gain", "add the bias to the result");
  std::vector<Value> inputs = {x};
  if (gain) inputs.push_back(*gain);
  if (bias) inputs.push_back(*bias);
  return call("layer_norm", inputs, {{"eps", eps}});
}

Value flash_attn(const Value& q, const Value& k, const Value& v, bool causal, std::optional<double> scale) {
  Attributes attrs = {{"causal", causal}};
  if (scale) attrs["scale"] = *scale;
  return call("flash_attn", {q, k, v}, attrs);
}

Value flash_attn(const Value& q, const Value& k, const Value& v, const Value& position, bool causal,
                 std::optional<double> scale) {
  Attributes attrs = {{"causal", causal}};
  if (scale) attrs["scale"] = *scale;
  return call("flash_attn", {q, k, v, position}, attrs);
}

Value write_rows(const Value& state, const Value& rows, const Value& position) {
  return call("write_rows", {state, rows, position});
}

}  // namespace weft
