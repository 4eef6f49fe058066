#include "dsl/graph/ops/rows.h"

#include <cmath>
#include <numeric>

#include "dsl/graph/ops/compensated_sum.h"
#include "dsl/graph/ops/pointwise.h"
#include "dsl/graph/ops/registry.h"

namespace weft::graph {
namespace {

Attributes along(std::int64_t axis) { return {{"axes", Dims{Dim(axis)}}, {"keepdims", true}}; }

}  // namespace

void check_float_rows(const TensorType& x) {
  if (!is_float(x.type) || x.shape.empty()) fail("it needs floats with one axis or more, but got {}", to_string(x));
}

void softmax_in_place(std::span<double> row) {
  const double top = std::accumulate(row.begin(), row.end(), row.front(), max_or_nan);
  for (double& value : row) value = std::exp(value - top);
  const double total = CompensatedSum(row).total();
  for (double& value : row) value /= total;
}

Types infer_norm(const Types& inputs, Attributes& attrs) {
  const TensorType& x = inputs[0];
  check_float_rows(x);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (is_float(inputs[i].type) && inputs[i].shape.size() == 1 && inputs[i].shape[0] == x.shape.back()) continue;
    fail("the {} for {} must be floats of shape [{}], but is {}", i == 1 ? "gain" : "bias", to_string(x),
         to_string(x.shape.back()), to_string(inputs[i]));
  }
  if (const std::size_t axis = normal_axis(attrs, x, -1); axis + 1 != x.shape.size()) {
    throw Error(Error::bad_argument,
                fmt::format("it normalises only the last axis, but got axis {} of {}", axis, to_string(x)),
                "move the axis to the end with a transpose, or join the last axes with a reshape");
  }
  attrs.erase("axis");
  const double eps = normal_double(attrs, "eps", 1e-5);
  if (!std::isfinite(eps) || eps < 0) fail("the attribute eps must be finite and not negative, but is {}", eps);
  return {x};
}

void interpret_norm(const TensorList& inputs, const Tensor& output, const Attributes& attrs, bool subtracts_mean) {
  const double eps = attr<double>(attrs, "eps");
  const std::size_t width = inputs[0].shape().back();
  std::vector<double> values = load_elements(inputs[0]);
  const std::vector<double> gain = inputs.size() > 1 ? load_elements(inputs[1]) : std::vector(width, 1.0);
  // Adding -0.0 changes no value, and no sign of zero.
  const std::vector<double> bias = inputs.size() > 2 ? load_elements(inputs[2]) : std::vector(width, -0.0);
  for (std::size_t start = 0; start < values.size(); start += width) {
    const std::span row(&values[start], width);
    const double mean = subtracts_mean ? CompensatedSum(row).mean(width) : 0;
    CompensatedSum squares;
    for (const double value : row) squares.add((value - mean) * (value - mean));
    const double deviation = std::sqrt(squares.mean(width) + eps);
    for (std::size_t i = 0; i < width; ++i) row[i] = (row[i] - mean) / deviation * gain[i] + bias[i];
  }
  store_elements(values, output);
}

void expand_norm(Builder& builder, const Node& node, bool subtracts_mean) {
  const DType type = builder.type_of(node.inputs[0]).type, wide = compute_type(type);
  NodeChain chain(builder, node.inputs[0]);
  chain.cast(type, wide);
  if (subtracts_mean) chain.then("sub", {chain.branch().then("mean", {}, along(-1)).value()});

  chain.follow(ops::rms_norm(), -1, {{"eps", builder.add_scalar(attr<double>(node, "eps"), wide)}});
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    const std::string& weight = node.inputs[i];
    chain.then(i == 1 ? "mul" : "add", {NodeChain(builder, weight).cast(builder.type_of(weight).type, wide).value()});
  }
  chain.cast(wide, type).end(node);
}

const std::string& NodeChain::value() {
  if (held_) value_ = builder_.add(held_->op, std::move(held_->inputs), std::move(held_->attrs));
  held_.reset();
  return value_;
}

NodeChain& NodeChain::then(const std::string& op, std::vector<std::string> other_inputs, Attributes attrs) {
  other_inputs.insert(other_inputs.begin(), value());
  held_ = {op, std::move(other_inputs), {}, std::move(attrs)};
  return *this;
}

NodeChain& NodeChain::cast(DType from, DType to) {
  return from == to ? *this : then("cast", {}, {{"type", to_string(to)}});
}

NodeChain& NodeChain::follow(const ops::Formula& formula, std::int64_t axis, std::map<std::string, std::string> values,
                             const std::map<std::string, double>& initials) {
  std::string last = "value";
  for (const ops::FormulaStep& step : formula) {
    values[last] = value();
    held_ = {step.op, step.inputs};
    for (std::string& input : held_->inputs) input = values.at(input);
    if (resolve_builtin_op(*held_).kind() == OpKind::reduction) held_->attrs = along(axis);
    if (initials.contains(step.name)) held_->attrs["initial"] = initials.at(step.name);
    last = step.name;
  }
  return *this;
}

void NodeChain::end(const Node& original) {
  held_->outputs = original.outputs;
  builder_.add(std::move(*held_));
}

}  // namespace weft::graph
