#include "dsl/graph/passes/rewrite.h"

#include <algorithm>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"

namespace weft::graph {

Builder& GraphRewriter::builder() {
  if (!builder_) {
    builder_.emplace(source_);
    for (const Node* node : kept_) builder_->add(*node);
  }
  return *builder_;
}

void GraphRewriter::keep(const Node& node) { builder_ ? builder_->add(node) : kept_.push_back(&node); }

void GraphRewriter::replace(const std::string& output, const std::string& with) {
  Builder& out = builder();
  replacements_[output] = with;
  if (is_output(source_, output)) out.add(Node{"reshape", {with}, {output}, {{"shape", out.type_of(with).shape}}});
}

const std::string& GraphRewriter::current(const std::string& value) const {
  const auto found = replacements_.find(value);
  return found == replacements_.end() ? value : found->second;
}

void GraphRewriter::add_known(const std::string& name, const Tensor& value, bool is_param) {
  if (is_param) return builder().add_param(name, value);
  builder().add(Node{"constant", {}, {name}, {{"value", value.dense()}}});
}

std::string GraphRewriter::cast(const std::string& value, DType type) {
  return type == builder().type_of(value).type ? value : builder().add("cast", {value}, {{"type", to_string(type)}});
}

std::string GraphRewriter::reshape(const std::string& value, const Dims& shape) {
  return shape == builder().type_of(value).shape ? value : builder().add("reshape", {value}, {{"shape", shape}});
}

void GraphRewriter::define_output(const Node& node, const std::string& value) {
  const TensorType& wanted = source_.type_of(node.outputs[0]);
  builder().add({"reshape", {cast(value, wanted.type)}, node.outputs, {{"shape", wanted.shape}}});
  count_change();
}

PassResult GraphRewriter::finish() && {
  if (changes_ == 0) return {source_, 0};
  return {std::move(builder()).finish(source_.parts().outputs), changes_};
}

PassResult rewrite(const Graph& graph, const Rule& rule) {
  GraphRewriter out(graph);
  for (const Node& original : graph.parts().nodes) {
    std::optional<Node> redirected;
    for (std::size_t i = 0; i < original.inputs.size(); ++i) {
      const std::string& input = out.current(original.inputs[i]);
      if (input == original.inputs[i]) continue;
      if (!redirected) redirected = original;
      redirected->inputs[i] = input;
    }
    const Node& node = redirected ? *redirected : original;
    if (!rule(out, node)) out.keep(node);
  }
  return std::move(out).finish();
}

bool only_names_an_output(const Graph& graph, const Node& node) {
  const std::string& output = node.outputs[0];
  return is_op(node, builtin::reshape) && is_output(graph, output) &&
         graph.type_of(producer_of(graph, output)->inputs[0]) == graph.type_of(output);
}

Uses::Uses(const Graph& graph) {
  const std::vector<Node>& nodes = graph.parts().nodes;
  counts_.reserve(nodes.size());
  for (const std::string& output : graph.parts().outputs) ++counts_[output];
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (!is_live(nodes[i])) continue;
    for (const std::string& input : nodes[i].inputs) ++counts_[input];
  }
}

int Uses::of(const std::string& value) const {
  const auto found = counts_.find(value);
  return found == counts_.end() ? 0 : found->second;
}

bool Uses::is_live(const Node& node) const {
  return std::ranges::any_of(node.outputs, [&](const std::string& output) { return of(output) > 0; });
}

const Node* made_by(const Graph& graph, const std::string& value, const Op& op) {
  const Node* node = producer_of(graph, value);
  return is_op(node, op) ? node : nullptr;
}

}  // namespace weft::graph
