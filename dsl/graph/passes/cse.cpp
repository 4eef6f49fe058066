#include <bit>

#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "runtime/cache/cache.h"

namespace weft::graph {
namespace {

/// Text that is equal only for nodes that compute the same. Floats go by their bits, so 0.0 is not -0.0.
class NodeKey {
 public:
  explicit NodeKey(const Node& node) {
    put(reinterpret_cast<std::int64_t>(&op_of(node)));
    put(std::ssize(node.outputs));
    put(std::ssize(node.inputs));
    const bool swapped = (is_op(node, builtin::add) || is_op(node, builtin::mul)) && node.inputs[1] < node.inputs[0];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) put(node.inputs[swapped ? 1 - i : i]);
    for (const auto& [name, value] : node.attrs) {
      put(name);
      put(static_cast<std::int64_t>(value.index()));
      std::visit([this](const auto& alternative) { put(alternative); }, value);
    }
  }

  std::string text() && { return std::move(text_); }

 private:
  void put(std::int64_t value) { text_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(bool value) { put(std::int64_t{value}); }
  void put(double value) { put(std::bit_cast<std::int64_t>(value)); }
  void put(const std::string& value) {
    put(std::ssize(value));
    text_ += value;
  }
  void put(const Dims& dims) {
    put(std::ssize(dims));
    for (const Dim& dim : dims) put(to_string(dim));
  }
  void put(const Tensor& tensor) {
    const Tensor dense = tensor.to(Device::cpu).dense();
    put(describe(dense));
    put(content_hash({dense.data<char>(), dense.bytes()}));
  }

  std::string text_;
};

}  // namespace

PassResult cse(const Graph& graph, const PassOptions& /*options*/) {
  std::unordered_map<std::string, std::vector<std::string>> outputs_of;
  outputs_of.reserve(graph.parts().nodes.size());
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (only_names_an_output(graph, node)) return false;
    const auto [first, is_new] = outputs_of.try_emplace(NodeKey(node).text(), node.outputs);
    if (is_new) return false;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) out.replace(node.outputs[i], first->second[i]);
    out.count_change();
    return true;
  });
}

}  // namespace weft::graph
