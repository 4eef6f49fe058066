#include <weft/trace.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/empty_values.h"
#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ir/tracing.h"
#include "dsl/graph/ops/registry.h"
#include "dsl/graph/ops/updates.h"
#include "runtime/support/fail.h"

namespace weft {
namespace graph {

/// Until `finish` knows every name that the user wants, a value goes by a label: `add_7` for a node's output, and for
/// an input or a parameter its name after a mark that starts no op's name.
struct Trace {
  static constexpr char mark = '%';

  GraphParts parts;
  std::unordered_set<std::string> names;  ///< Of the inputs and the parameters.
  int count = 0;

  std::string new_label(const std::string& op) { return op + "_" + std::to_string(count++); }

  static Value traced(const std::shared_ptr<Trace>& trace, std::string label, TensorType type) {
    Value value;
    value.trace_ = trace;
    value.name_ = std::move(label);
    value.type_ = std::move(type);
    return value;
  }

  static Value declare(const std::shared_ptr<Trace>& trace, const std::string& name, TensorType type) {
    if (!trace->names.insert(name).second)
      fail(Error::bad_graph, "the trace has an input or a parameter {} already", shown(name));
    return traced(trace, mark + name, std::move(type));
  }

  /// Adds a constant for an eager value.
  std::string label_of(const Value& value) {
    if (value.trace_.get() == this) return value.name_;
    if (value.trace_) fail(Error::bad_graph, "a value comes from another Tracer");
    Node& node = parts.nodes.emplace_back(Node{"constant", {}, {new_label("constant")}, {{"value", value.tensor_}}});
    resolve_builtin_op(node);
    return node.outputs[0];
  }

  static std::vector<Value> apply(Node& node, const std::vector<Value>& inputs) {
    Types types;
    std::shared_ptr<Trace> trace;
    for (const Value& input : inputs) {
      types.push_back(input.type_);
      if (!trace) trace = input.trace_;
    }
    node.inputs.resize(inputs.size());
    check_node(node);
    const Types input_types = std::exchange(types, infer_node(node, types));
    for (const auto& [extent, reason] : extents_that_need_elements({op_of(node), node.attrs, input_types, types[0]})) {
      if (extent == 0) fail("{}", reason);
    }

    if (!trace) {
      std::vector<Tensor> tensors;
      for (const Value& input : inputs) tensors.push_back(input.tensor_.to(Device::cpu).dense());
      tensors = interpret_node(node, tensors, types);
      if (is_update(node)) inputs[0].tensor_.copy_from(tensors[0]);
      return {tensors.begin(), tensors.end()};
    }
    std::ranges::transform(inputs, node.inputs.begin(), [&](const Value& input) { return trace->label_of(input); });
    std::vector<Value> outputs;
    for (TensorType& type : types) {
      outputs.push_back(traced(trace, node.outputs.emplace_back(trace->new_label(node.op)), std::move(type)));
    }
    trace->parts.nodes.push_back(std::move(node));
    return outputs;
  }

  Graph finish(const std::vector<std::pair<std::string, Value>>& outputs) {
    std::vector<std::string> labels;
    for (const auto& [name, value] : outputs) labels.push_back(label_of(value));
    GraphParts result = parts;

    std::unordered_map<std::string, std::string> final_names;
    std::unordered_set<std::string> taken = names;
    for (const std::string& name : names) final_names.emplace(mark + name, name);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto& [name, value] = outputs[i];
      result.outputs.push_back(name);
      taken.insert(name);
      if (final_names.try_emplace(labels[i], name).first->second == name) continue;
      // The value has a name already, so a view of it takes this one.
      const std::string view = new_label("reshape");
      resolve_builtin_op(result.nodes.emplace_back(Node{"reshape", {labels[i]}, {view}, {{"shape", value.shape()}}}));
      final_names.emplace(view, name);
    }

    const auto rename = [&](std::string& label) {
      if (const auto found = final_names.find(label); found != final_names.end()) {
        label = found->second;
      } else {
        while (taken.contains(label)) label += '_';
      }
    };
    for (Node& node : result.nodes) {
      std::ranges::for_each(node.inputs, rename);
      std::ranges::for_each(node.outputs, rename);
    }
    return Graph(std::move(result));
  }
};

std::vector<Value> apply_op(const Op& op, const std::vector<Value>& inputs, const Attributes& attrs) {
  Node node{.op = std::string(op.name), .attrs = attrs, .definition = &op};
  return at_node(node, [&] { return Trace::apply(node, inputs); });
}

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

}  // namespace graph

Value::Value(Tensor tensor) : type_(type_of(tensor)), tensor_(std::move(tensor)) { graph::check_tensor(tensor_); }

const Tensor& Value::tensor() const {
  if (trace_)
    throw Error(Error::bad_graph, fmt::format("a traced {} has no elements", to_string(type_)),
                "make it an output, and run the graph");
  return tensor_;
}

Tracer::Tracer() : trace_(std::make_shared<graph::Trace>()) {}

Value Tracer::input(const std::string& name, const TensorType& type) {
  const GraphInput input{name, type.type, type.shape};
  graph::check_input(input);
  Value value = graph::Trace::declare(trace_, name, type);
  trace_->parts.inputs.push_back(input);
  return value;
}

Value Tracer::param(const std::string& name, const Tensor& value) {
  graph::check_param(name, value);
  Value traced = graph::Trace::declare(trace_, name, type_of(value));
  trace_->parts.params.emplace(name, value);
  return traced;
}

Graph Tracer::finish(const std::vector<std::pair<std::string, Value>>& outputs) const {
  return trace_->finish(outputs);
}

std::vector<Value> apply(const std::string& op, const std::vector<Value>& inputs, const Attributes& attrs) {
  Node node{.op = op, .attrs = attrs};
  return graph::at_node(node, [&] { return graph::Trace::apply(node, inputs); });
}

}  // namespace weft
