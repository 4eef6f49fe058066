// At inference a batch norm is a scale and a shift for each channel. conv(x, W)·scale + shift is conv(x, W·scale) +
// shift.

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/ops/convolution.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {
namespace {

/// The arithmetic with known values for each channel that follows a convolution, as one scale and one shift.
struct Chain {
  std::vector<const Node*> nodes;
  std::vector<double> scale, shift;
};

class NormFolder {
 public:
  explicit NormFolder(const Graph& graph) : graph_(graph), uses_(graph) {}

  bool operator()(GraphRewriter& out, const Node& node) {
    if (folded_.contains(node.outputs[0])) return true;
    if (!is_op(node, builtin::conv) || !uses_.is_live(node)) return false;
    const TensorType& type = graph_.type_of(node.outputs[0]);
    const Tensor* weight = known_value(graph_, node.inputs[1]);
    // A 16-bit weight would be rounded again, and a shared one would be held twice.
    if (weight == nullptr || is_narrow_float(weight->type()) || weight->type() != type.type ||
        uses_.of(node.inputs[1]) > 1)
      return false;
    const int channel_axis = Convolution(node.attrs, type.shape.size()).channel_axis();
    const Chain chain = chain_after(node, channel_axis);
    const auto is_finite = [](double value) { return std::isfinite(static_cast<float>(value)); };
    if (std::ranges::all_of(chain.scale, [](double value) { return value == 1; }) ||
        !std::ranges::all_of(chain.shift, is_finite))
      return false;
    const Tensor scale(DType::f64, {std::ssize(chain.scale)});
    store_elements(chain.scale, scale);
    const std::optional<Tensor> scaled_weight = scaled(*weight, 0, scale);
    if (!scaled_weight) return false;

    Shape shift_shape(type.shape.size() - channel_axis, 1);
    shift_shape[0] = std::ssize(chain.shift);
    const Tensor shift(type.type, shift_shape);
    store_elements(chain.shift, shift);
    const auto add_known = [&](const char* suffix, const Tensor& value) {
      const std::string name = out.builder().new_name(node.inputs[1] + suffix);
      out.add_known(name, value, /*is_param=*/producer_of(graph_, node.inputs[1]) == nullptr);
      return name;
    };
    const std::string sums =
        out.builder().add(node.op, {node.inputs[0], add_known("_scaled", *scaled_weight)}, node.attrs);
    out.builder().add(Node{"add", {sums, add_known("_shift", shift)}, chain.nodes.back()->outputs, {}});
    for (const Node* each : chain.nodes) folded_.insert(each->outputs[0]);
    out.count_change();
    return true;
  }

 private:
  /// The one live reader of a value, if it has no other use.
  const Node* sole_reader(const std::string& value) const {
    if (uses_.of(value) != 1 || is_output(graph_, value)) return nullptr;
    const auto& users = users_of(graph_, value);
    return *std::ranges::find_if(users, [&](const Node* user) { return uses_.is_live(*user); });
  }

  Chain chain_after(const Node& conv, int channel_axis) const {
    const TensorType& type = graph_.type_of(conv.outputs[0]);
    const auto channels = static_cast<std::size_t>(*type.shape[channel_axis].constant());
    Chain chain{.scale = std::vector<double>(channels, 1), .shift = std::vector<double>(channels, 0)};
    std::string value = conv.outputs[0];
    while (const Node* node = sole_reader(value)) {
      const bool commutes = is_op(node, builtin::add) || is_op(node, builtin::mul);
      if (!commutes && !((is_op(node, builtin::sub) || is_op(node, builtin::div)) && node->inputs[0] == value)) break;
      const Tensor* known = known_value(graph_, node->inputs[node->inputs[0] == value ? 1 : 0]);
      if (known == nullptr || graph_.type_of(node->outputs[0]) != type) break;
      const int own_axis = channel_axis - (static_cast<int>(type.shape.size()) - known->rank());
      if (known->size() != (own_axis < 0 ? 1 : known->shape()[own_axis])) break;
      const std::vector<double> numbers = load_elements(known->to(Device::cpu).dense());
      for (std::size_t c = 0; c < channels; ++c) {
        const double number = numbers[c % numbers.size()];
        if (is_op(node, builtin::add) || is_op(node, builtin::sub)) {
          chain.shift[c] += commutes ? number : -number;
        } else {
          for (double* each : {&chain.scale[c], &chain.shift[c]}) *each = commutes ? *each * number : *each / number;
        }
      }
      chain.nodes.push_back(node);
      value = node->outputs[0];
    }
    return chain;
  }

  const Graph& graph_;
  Uses uses_;
  std::unordered_set<std::string> folded_;  ///< The outputs of nodes that a convolution before them has taken in.
};

}  // namespace

PassResult fold_batch_norm(const Graph& graph, const PassOptions& /*options*/) {
  return rewrite(graph, NormFolder(graph));
}

}  // namespace weft::graph
