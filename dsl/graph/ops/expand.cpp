// The composite ops, written out in other ops.

#include <limits>
#include <map>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/hiding.h"
#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/ops/ops.h"
#include "generators/ops/formulas.h"

namespace weft::graph {
namespace {

Attributes along(std::int64_t axis) { return {{"axes", Dims{Dim(axis)}}, {"keepdims", true}}; }

/// Nodes of which each takes the one before as its first input. The last is held back, so that `end` can name it.
class Chain {
 public:
  Chain(Builder& builder, std::string start) : builder_(builder), value_(std::move(start)) {}

  const std::string& value() {
    if (held_) value_ = builder_.add(held_->op, std::move(held_->inputs), std::move(held_->attrs));
    held_.reset();
    return value_;
  }

  Chain& then(const std::string& op, std::vector<std::string> other_inputs = {}, Attributes attrs = {}) {
    other_inputs.insert(other_inputs.begin(), value());
    held_ = {op, std::move(other_inputs), {}, std::move(attrs)};
    return *this;
  }

  /// Adds a cast, if the types differ.
  Chain& cast(DType from, DType to) { return from == to ? *this : then("cast", {}, {{"type", to_string(to)}}); }

  /// Adds a formula's steps, whose `value` is this chain's and whose rows lie along `axis`. The reductions that
  /// `initials` names start from those values.
  Chain& follow(const ops::Formula& formula, std::int64_t axis, std::map<std::string, std::string> values = {},
                const std::map<std::string, double>& initials = {}) {
    std::string last = "value";
    for (const ops::Step& step : formula) {
      values[last] = value();
      std::vector<std::string> inputs = step.inputs;
      for (std::string& input : inputs) input = values.at(input);
      const bool reduces = op_named(step.op).kind == OpKind::reduction;
      held_ = {step.op, std::move(inputs), {}, reduces ? along(axis) : Attributes()};
      if (initials.contains(step.name)) held_->attrs["initial"] = initials.at(step.name);
      last = step.name;
    }
    return *this;
  }

  /// A second chain, from this one's value so far.
  Chain branch() { return {builder_, value()}; }

  void end(const Node& original) {
    held_->outputs = original.outputs;
    builder_.add(std::move(*held_));
  }

 private:
  Builder& builder_;
  std::string value_;
  std::optional<Node> held_;
};

void expand_norm(Builder& builder, const Node& node, bool centre) {
  const DType type = builder.type_of(node.inputs[0]).type, wide = compute_type(type);
  Chain chain(builder, node.inputs[0]);
  chain.cast(type, wide);
  if (centre) chain.then("sub", {chain.branch().then("mean", {}, along(-1)).value()});

  chain.follow(ops::rms_norm(), -1, {{"eps", builder.add_scalar(attr<double>(node, "eps"), wide)}});
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    const std::string& weight = node.inputs[i];
    chain.then(i == 1 ? "mul" : "add", {Chain(builder, weight).cast(builder.type_of(weight).type, wide).value()});
  }
  chain.cast(wide, type).end(node);
}

/// Makes two axes of an operand's heads, the second of extent `group`.
std::string split_heads(Builder& builder, const std::string& operand, const Dim& group) {
  Dims shape = builder.type_of(operand).shape;
  if (shape.size() < 3) return operand;
  shape[shape.size() - 3] = *shape[shape.size() - 3].divided_by(group);
  shape.insert(shape.end() - 2, group);
  return builder.add("reshape", {operand}, {{"shape", shape}});
}

}  // namespace

void expand_softmax(Builder& builder, const Node& node) {
  const DType type = builder.type_of(node.inputs[0]).type, wide = compute_type(type);
  Chain chain(builder, node.inputs[0]);
  chain.cast(type, wide).follow(ops::softmax(), attr<std::int64_t>(node, "axis"));
  chain.cast(wide, type).end(node);
}

void expand_rms_norm(Builder& builder, const Node& node) { expand_norm(builder, node, /*centre=*/false); }

void expand_layer_norm(Builder& builder, const Node& node) { expand_norm(builder, node, /*centre=*/true); }

void expand_flash_attn(Builder& builder, const Node& node) {
  std::string q = node.inputs[0], k = node.inputs[1], v = node.inputs[2];
  const Types types = {builder.type_of(q), builder.type_of(k), builder.type_of(v)};
  const DType type = types[0].type, wide = compute_type(type);
  const std::optional<Dim> group = head_group_size(types[0].shape, types[1].shape, types[2].shape);
  if (group) {
    q = split_heads(builder, q, *group);
    k = split_heads(builder, k, 1);
    v = split_heads(builder, v, 1);
  }
  k = builder.add("transpose", {k}, {{"dim0", std::int64_t{-2}}, {"dim1", std::int64_t{-1}}});

  Chain chain(builder, q);
  chain.then("matmul", {k}, {{"type", to_string(wide)}});
  chain.then("mul", {builder.add_scalar(attr<double>(node, "scale"), wide)});
  const bool causal = attr<bool>(node, "causal");
  const Hiding hiding = hiding_of(node.attrs);
  if (causal && hiding != Hiding::skip) {
    chain.then("causal_mask", {}, {{"fill", fill_of(node.attrs)}, {"hidden", node.attrs.at("hidden")}});
  } else if (causal) {
    chain.then("causal_mask");
  }
  // From these, a row of -inf gets shares of 0. No other row feels them, since its total is at least 1.
  std::map<std::string, double> initials;
  if (hiding == Hiding::skip) {
    initials["peak"] =
        wide == DType::f64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
    initials["total"] = 0x1p-60;
  }
  chain.follow(ops::softmax(), -1, {}, initials);
  // With more queries than keys, the first rows are wholly masked. A NaN among the keys must not reach them.
  const auto rows = [](const TensorType& operand) { return operand.shape[operand.shape.size() - 2]; };
  if (causal && hiding == Hiding::skip && !is_never_negative(rows(types[1]) - rows(types[0]))) {
    chain.then("causal_mask", {}, {{"fill", 0.0}});
  }
  // Among more keys than this an even share is a denormal f16, so the shares are scaled up while they are halves.
  constexpr double many_keys = 1 << 14;
  if (type == DType::f16 && rows(types[1]).constant().value_or(0) > many_keys) {
    chain.then("mul", {builder.add_scalar(many_keys, wide)}).cast(wide, type);
    chain.then("matmul", {v}, {{"type", to_string(wide)}});
    chain.then("mul", {builder.add_scalar(1 / many_keys, wide)}).cast(wide, type);
  } else {
    chain.cast(wide, type).then("matmul", {v});
  }
  if (group) {
    Attributes attrs = node.attrs;
    chain.then("reshape", {}, {{"shape", infer_flash_attn(types, attrs)[0].shape}});
  }
  chain.end(node);
}

}  // namespace weft::graph
