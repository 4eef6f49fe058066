// A value's hash covers its node and its inputs' hashes, so neither names nor the order of the nodes enter it.

#include <weft/graph.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/ir/attributes.h"
#include "dsl/graph/ir/state.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/generator_call.h"
#include "dsl/graph/ops/op.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "runtime/cache/cache.h"

namespace weft {
namespace {

/// Prefixes a field with its length, so that no two lists of fields give the same text.
std::string field(const std::string& text) { return std::to_string(text.size()) + ":" + text; }

std::string hash_tensor(const Tensor& tensor) {
  const Tensor dense = tensor.to(Device::cpu).dense();
  return describe(dense) + (dense.data() ? content_hash({dense.data<char>(), dense.bytes()}) : "");
}

std::string attribute_text(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return hash_tensor(*tensor);
  if (const auto* number = std::get_if<double>(&attribute); number && std::isnan(*number)) return "nan";
  return graph::describe_attribute(attribute);
}

std::string compute_key(const Graph& graph) {
  const GraphParts& parts = graph.parts();
  std::unordered_map<std::string_view, std::string> hashes;
  std::vector<std::string> ends;
  for (const GraphInput& input : parts.inputs) {
    ends.push_back("input " + field(input.name) + field(input.type ? to_string(*input.type) : "") +
                   field(input.shape ? graph::describe_dims(*input.shape) : ""));
    hashes.emplace(input.name, ends.back());
  }
  for (const auto& [name, tensor] : parts.params) hashes.emplace(name, "param " + hash_tensor(tensor));

  for (const Node& node : parts.nodes) {
    // A user's op may have the name of a built-in one.
    std::string text = (graph::kind_of(node) == graph::OpKind::custom ? "user " : "") + field(node.op);
    // A generator has Funcs only once the types of its inputs are known.
    if (graph.is_typed() && graph::is_generator_op(node)) {
      text += field(graph::generator_call(graph, node, Target()).algorithm.state().fingerprint);
    }
    for (const std::string& input : node.inputs) text += field(hashes.at(input));
    for (const auto& [name, attribute] : node.attrs) {
      text += "," + field(name) + field(std::to_string(attribute.index())) + field(attribute_text(attribute));
    }
    const std::string hash = content_hash(text);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) hashes.emplace(node.outputs[i], hash + std::to_string(i));
  }

  for (const std::string& output : parts.outputs) ends.push_back("output " + field(output) + field(hashes.at(output)));
  std::ranges::sort(ends);
  std::string text;
  for (const std::string& end : ends) text += end;
  return content_hash(text);
}

}  // namespace

const std::string& Graph::key() const {
  std::call_once(state_->key_once, [&] { state_->key = compute_key(*this); });
  return state_->key;
}

}  // namespace weft
