#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace weft {

namespace graph {
struct Trace;
}

/// What model code computes with. An op on eager values runs at once, in the interpreter. An op with a traced value
/// among its inputs adds a node to that trace, and each eager input becomes a new `constant` node.
class Value {
 public:
  /// An eager value. It shares the tensor's elements, which must not change while a graph holds them.
  Value(Tensor tensor);

  DType type() const { return type_.type; }
  const Dims& shape() const { return type_.shape; }
  bool is_traced() const { return trace_ != nullptr; }
  /// Throws if the value is traced.
  const Tensor& tensor() const;

 private:
  friend struct graph::Trace;
  Value() = default;

  TensorType type_;
  Tensor tensor_;
  std::shared_ptr<graph::Trace> trace_;
  std::string name_;
};

/// Records the ops on its values as a graph. For one thread at a time.
class Tracer {
 public:
  Tracer();

  Value input(const std::string& name, const TensorType& type);
  Value param(const std::string& name, const Tensor& value);
  /// The typed graph of everything traced so far, with these outputs in this order.
  Graph finish(const std::vector<std::pair<std::string, Value>>& outputs) const;

 private:
  std::shared_ptr<graph::Trace> trace_;
};

/// Any op, built in or registered, and all of its outputs. Call it as `weft::apply`, since `std` has that name too.
std::vector<Value> apply(const std::string& op, const std::vector<Value>& inputs, const Attributes& attrs = {});

/// A constant of rank 0.
Value scalar(double value, DType type = DType::f64);

// A number never widens a float value. Beside an integer it has that type if it fits, and beside a bool i32.
// Otherwise it is an i64 if it is whole, or else an f32.
Value operator+(const Value& a, const Value& b);
Value operator+(const Value& a, double b);
Value operator+(double a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator-(const Value& a, double b);
Value operator-(double a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator*(const Value& a, double b);
Value operator*(double a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator/(const Value& a, double b);
Value operator/(double a, const Value& b);
Value operator-(const Value& x);

Value exp(const Value& x);
Value sqrt(const Value& x);
Value rsqrt(const Value& x);
Value erf(const Value& x);
Value tanh(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value relu(const Value& x);
Value gelu(const Value& x);
Value silu(const Value& x);
/// The op `max`.
Value maximum(const Value& a, const Value& b);
Value eq(const Value& a, const Value& b);
Value ne(const Value& a, const Value& b);
Value lt(const Value& a, const Value& b);
Value le(const Value& a, const Value& b);
Value gt(const Value& a, const Value& b);
Value ge(const Value& a, const Value& b);
Value select(const Value& condition, const Value& a, const Value& b);
Value cast(const Value& x, DType type);

/// No axes means all of them.
Value sum(const Value& x, const std::vector<int>& axes = {}, bool keepdims = false);
Value mean(const Value& x, const std::vector<int>& axes = {}, bool keepdims = false);
Value reduce_max(const Value& x, const std::vector<int>& axes = {}, bool keepdims = false);

/// The result has the operands' type unless another is given.
Value matmul(const Value& a, const Value& b, std::optional<DType> type = std::nullopt);

Value reshape(const Value& x, const Dims& shape);
/// With no `perm` it reverses the axes.
Value transpose(const Value& x, const std::vector<int>& perm = {});
Value slice(const Value& x, int axis, const Dim& start, const Dim& stop, std::int64_t step = 1);
std::vector<Value> split(const Value& x, int axis, const Dims& sizes);
Value concat(const std::vector<Value>& values, int axis);
Value gather(const Value& data, const Value& indices, int axis = 0);
Value rot_pairs(const Value& x);
Value causal_mask(const Value& x, double fill = -std::numeric_limits<double>::infinity());

Value softmax(const Value& x, int axis = -1);
Value rms_norm(const Value& x, const std::optional<Value>& gain = std::nullopt, double eps = 1e-5);
Value layer_norm(const Value& x, const std::optional<Value>& gain = std::nullopt,
                 const std::optional<Value>& bias = std::nullopt, double eps = 1e-5);
/// The default scale is 1/√(head size).
Value flash_attn(const Value& q, const Value& k, const Value& v, bool causal = false,
                 std::optional<double> scale = std::nullopt);
/// Attention over a cache. The first query is at key `position`, an integer, and the keys after the last query are not
/// read.
Value flash_attn(const Value& q, const Value& k, const Value& v, const Value& position, bool causal = true,
                 std::optional<double> scale = std::nullopt);

/// Overwrites rows of `state` [..., capacity, D] in place, from `position`, an integer, and gives the state afterwards.
/// A traced state must be an input that nothing else reads.
Value write_rows(const Value& state, const Value& rows, const Value& position);

}  // namespace weft
