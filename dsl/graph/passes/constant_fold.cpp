#include <weft/error.h>

#include <algorithm>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/empty_values.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {
namespace {

/// A result may be larger than its inputs only up to this size.
constexpr double small_bytes = 64 << 10;
/// The results may together take twice the memory of the graph's own tensors, and this much more.
constexpr double spare_bytes = 64 << 20;
/// The interpreter combines this many terms in a fraction of a second.
constexpr double max_terms = 1 << 26;

/// The count is a double, since a broadcast can describe more elements than an integer can count.
double elements_of(const TensorType& type) {
  double count = 1;
  for (const Dim& dim : type.shape) count *= static_cast<double>(*dim.constant());
  return count;
}

double bytes_of(const TensorType& type) { return elements_of(type) * static_cast<double>(size_of(type.type)); }

/// A result joins the graph only when something that is not folded reads it, and is otherwise freed after its last
/// reader, so a chain of ops on a weight holds two copies at most.
class ConstantFolder {
 public:
  explicit ConstantFolder(const Graph& graph) : graph_(graph) {
    for (const auto& [name, tensor] : graph.parts().params) budget_ += 2 * static_cast<double>(tensor.bytes());
    for (const Node& node : graph.parts().nodes) {
      if (kind_of(node) == OpKind::constant) budget_ += 2 * bytes_of(graph.type_of(node.outputs[0]));
    }
  }

  bool operator()(GraphRewriter& out, const Node& node) {
    const std::vector<Tensor> results = is_worth_folding(node) ? evaluate_node(node) : std::vector<Tensor>();
    if (results.empty()) {
      for (const std::string& input : node.inputs) keep(out, input);
      return false;
    }
    const std::string param = first_param(node);
    double inherited = 0;  // A view keeps its input's memory alive.
    const bool is_view = kind_of(node) == OpKind::view;
    for (const std::string& input : node.inputs) (is_view ? inherited : budget_) += release(input);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& output = node.outputs[i];
      const double bytes = is_view ? 0 : static_cast<double>(results[i].bytes());
      budget_ -= bytes;
      const std::size_t readers = users_of(graph_, output).size();
      const bool keeps_name = is_output(graph_, output);
      if (readers == 0 && !keeps_name) continue;
      const std::string name = keeps_name || param.empty() ? output : out.builder().new_name(param);
      if (name != output) out.replace(output, name);
      folded_[name] = {results[i], param, readers, results.size() == 1 ? bytes + inherited : bytes, readers > 1};
      if (keeps_name) keep(out, name);
    }
    out.count_change();
    return true;
  }

 private:
  struct Folded {
    Tensor value;
    std::string param;        ///< If it follows from a parameter it is one too, and is named after it.
    std::size_t readers = 0;  ///< Those still to come.
    double bytes = 0;         ///< What dropping it would free.
    bool has_several_readers = false;
    bool is_kept = false;
  };

  const Tensor* value_of(const std::string& name) const {
    const auto found = folded_.find(name);
    return found == folded_.end() ? known_value(graph_, name) : &found->second.value;
  }

  bool has_several_readers(const std::string& name) const {
    const auto found = folded_.find(name);
    return found == folded_.end() ? users_of(graph_, name).size() > 1 : found->second.has_several_readers;
  }

  /// The first parameter that a node depends on, or else empty.
  std::string first_param(const Node& node) const {
    for (const std::string& input : node.inputs) {
      const auto found = folded_.find(input);
      if (found == folded_.end() && !producer_of(graph_, input)) return input;
      if (found != folded_.end() && !found->second.param.empty()) return found->second.param;
    }
    return {};
  }

  /// The terms that go into all of a node's results, if it reads an element of its inputs many times. Otherwise its
  /// work is in proportion to its memory, which is limited already.
  double repeated_terms(const Node& node) const {
    const TensorType& output = graph_.type_of(node.outputs[0]);
    const Tensor& first = *value_of(node.inputs[0]);
    const Shape& left = first.shape();
    double terms = elements_of(output);
    if (is_op(node, builtin::flash_attn)) {
      const Shape& values = value_of(node.inputs[2])->shape();
      return terms / static_cast<double>(values.back()) *
             static_cast<double>(values.end()[-2] * (left.back() + values.back()));
    }
    if (is_op(node, builtin::conv)) {
      const Tensor& weight = *value_of(node.inputs[1]);
      return terms * static_cast<double>(weight.size()) / static_cast<double>(weight.shape()[0]);
    }
    if (kind_of(node) == OpKind::matmul) return terms * static_cast<double>(left.back());
    if (kind_of(node) != OpKind::reduction) return 0;
    const IndexMap map = index_maps({op_of(node), node.attrs, {type_of(first)}, output})[0];
    const std::vector<int> pooled = map.axes_with<coordinate::Window>();
    for (const int axis : pooled) terms *= static_cast<double>(map.at<coordinate::Window>(axis).size);
    return pooled.empty() ? 0 : terms;
  }

  bool is_worth_folding(const Node& node) const {
    if (node.inputs.empty() || !std::ranges::all_of(node.inputs, [&](const auto& in) { return value_of(in); })) {
      return false;
    }
    const OpKind kind = kind_of(node);
    if (kind == OpKind::custom || has_symbols(node) || only_names_an_output(graph_, node)) return false;
    // An op may refuse an empty value, as a maximum does, and that is for whoever runs the graph to report.
    const auto has_no_elements = [&](const std::string& value) { return is_empty(graph_.type_of(value).shape); };
    const auto is_given_empty = [&](const std::string& input) { return value_of(input)->size() == 0; };
    if (std::ranges::any_of(node.inputs, is_given_empty) || std::ranges::any_of(node.outputs, has_no_elements)) {
      return false;
    }
    if (kind == OpKind::view) return true;
    double read = 0;
    for (const std::string& input : std::unordered_set<std::string>(node.inputs.begin(), node.inputs.end())) {
      // Packed integers have a reader for each field, and folding those would unpack them.
      const bool is_packed = !is_float(value_of(input)->type()) && has_several_readers(input);
      if (!is_packed) read += static_cast<double>(value_of(input)->bytes());
    }
    const double written = bytes_of(graph_.type_of(node.outputs[0]));
    return written <= std::max(small_bytes, read) && written <= budget_ && repeated_terms(node) <= max_terms;
  }

  /// Returns no tensors if the node refuses its inputs.
  std::vector<Tensor> evaluate_node(const Node& node) const {
    if (kind_of(node) == OpKind::view) return views_of(graph_, node, *value_of(node.inputs[0]));
    std::vector<Tensor> inputs;
    for (const std::string& input : node.inputs) inputs.push_back(value_of(input)->to(Device::cpu).dense());
    const TensorType& type = graph_.type_of(node.outputs[0]);
    std::vector<Tensor> outputs = {Tensor(type.type, evaluate(type.shape, {}))};
    try {
      op_of(node).reference(inputs, outputs, node.attrs);
    } catch (const Error& error) {
      // An index out of range is for whoever runs the graph to report, with the node's name.
      if (error.kind() != Error::Kind::bad_input) throw;
      return {};
    }
    return outputs;
  }

  void keep(GraphRewriter& out, const std::string& name) {
    const auto found = folded_.find(name);
    if (found == folded_.end() || found->second.is_kept) return;
    out.add_known(name, found->second.value, /*is_param=*/!found->second.param.empty());
    found->second.is_kept = true;
  }

  /// Counts one read, and returns the bytes that it frees.
  double release(const std::string& name) {
    const auto found = folded_.find(name);
    if (found == folded_.end() || found->second.is_kept || --found->second.readers > 0) return 0;
    const double bytes = found->second.bytes;
    folded_.erase(found);
    return bytes;
  }

  const Graph& graph_;
  std::unordered_map<std::string, Folded> folded_;
  double budget_ = spare_bytes;
};

}  // namespace

PassResult constant_fold(const Graph& graph, const PassOptions& /*options*/) {
  return rewrite(graph, ConstantFolder(graph));
}

}  // namespace weft::graph
