// (n·gain)·W is n·(gain·W), with the gain along the axis that the product sums over.

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {
namespace {

/// How many views a gain or a weight may lie behind. The bound keeps the pass linear.
constexpr std::size_t max_views = 8;

/// The live constants and parameters whose memory overlaps another's, as a tied weight's and its transpose's do.
std::unordered_set<std::string> tied_values(const Graph& graph, const Uses& uses) {
  struct AddressRange {
    std::intptr_t begin, end;
    const std::string* name;
  };
  std::vector<AddressRange> spans;
  const auto add_span = [&](const std::string& name, const Tensor& tensor) {
    if (uses.of(name) == 0) return;
    const auto width = static_cast<std::intptr_t>(size_of(tensor.type()));
    const auto first = reinterpret_cast<std::intptr_t>(tensor.data());
    AddressRange& span = spans.emplace_back(AddressRange{first, first + width, &name});
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      const std::intptr_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * width;
      (reach < 0 ? span.begin : span.end) += reach;
    }
  };
  for (const auto& [name, tensor] : graph.parts().params) add_span(name, tensor);
  for (const Node& node : graph.parts().nodes) {
    if (kind_of(node) == OpKind::constant) add_span(node.outputs[0], attr<Tensor>(node, "value"));
  }
  std::ranges::sort(spans, {}, &AddressRange::begin);
  std::unordered_set<std::string> tied;
  const AddressRange* furthest = nullptr;
  for (const AddressRange& span : spans) {
    if (furthest && span.begin < furthest->end) tied.insert({*span.name, *furthest->name});
    if (!furthest || span.end > furthest->end) furthest = &span;
  }
  return tied;
}

/// Where an axis of a node's first input is in its outputs, if the node only moves or converts whole lines along it.
std::optional<int> axis_after(const Graph& graph, const Node& node, int axis) {
  const Dims& before = graph.type_of(node.inputs[0]).shape;
  const TensorType& after = graph.type_of(node.outputs[0]);
  const int rank = static_cast<int>(after.shape.size());
  if (is_op(node, builtin::cast) && is_float(after.type)) return axis;
  if (is_op(node, builtin::transpose)) {
    const std::vector<int> perm = axes_attr(node, "perm");
    return static_cast<int>(std::ranges::find(perm, axis) - perm.begin());
  }
  if (is_op(node, builtin::slice) || is_op(node, builtin::split) || is_op(node, builtin::gather)) {
    const std::int64_t cut = attr<std::int64_t>(node, "axis");
    if (cut != axis) return axis < cut ? axis : axis + rank - static_cast<int>(before.size());
  }
  for (int a = rank - 1; is_op(node, builtin::reshape) && a >= 0; --a) {
    const Dim inner = product({after.shape.begin() + a + 1, after.shape.end()});
    if (after.shape[a] == before[axis] && inner == product({before.begin() + axis + 1, before.end()})) return a;
  }
  return std::nullopt;
}

class GainFolder {
 public:
  GainFolder(const Graph& graph, bool always) : graph_(graph), uses_(graph), always_(always) {}

  bool operator()(GraphRewriter& out, const Node& node) {
    if (const auto found = new_weights_.find(node.outputs[0]); found != new_weights_.end()) {
      const Weight& weight = found->second;
      Node product = node;
      product.inputs[weight.side] = out.builder().new_name(weight.known.name + "_scaled");
      out.add_known(product.inputs[weight.side], weight.known.value, producer_of(graph_, weight.known.name) == nullptr);
      out.builder().add(std::move(product));
      new_weights_.erase(found);
      return true;
    }
    if (is_op(node, builtin::rms_norm) && node.inputs.size() == 2 && move_gain(node, node.inputs[1])) {
      out.builder().add(Node{node.op, {node.inputs[0]}, node.outputs, node.attrs});
      out.count_change();
      return true;
    }
    for (int side = 0; is_op(node, builtin::mul) && side < 2; ++side) {
      const std::string& normed = node.inputs[side];
      if (!is_normed(normed) || graph_.type_of(normed) != graph_.type_of(node.outputs[0])) continue;
      if (!move_gain(node, node.inputs[1 - side])) continue;
      out.replace(node.outputs[0], normed);
      out.count_change();
      return true;
    }
    return false;
  }

 private:
  struct Known {
    std::string name;  ///< Of the constant or parameter behind the views.
    Tensor value;
    bool is_shared = false;
  };
  struct Weight {
    std::string product;
    int side = 0;
    Known known;
  };

  /// Whether a value is an RMSNorm with no gain, as one node or written out.
  bool is_normed(const std::string& value) const {
    const Node* node = producer_of(graph_, value);
    if (is_op(node, builtin::cast)) node = producer_of(graph_, node->inputs[0]);
    if (!node) return false;
    if (is_op(node, builtin::rms_norm)) return node->inputs.size() == 1;
    const auto is_mean = [&](const std::string& name) { return made_by(graph_, name, builtin::mean) != nullptr; };
    const auto is_root = [&](const std::string& name, const Op& op) {
      const Node* root = made_by(graph_, name, op);
      const Node* with_eps = root ? made_by(graph_, root->inputs[0], builtin::add) : nullptr;
      return root && std::ranges::any_of((with_eps ? with_eps : root)->inputs, is_mean);
    };
    if (is_op(node, builtin::div)) return is_root(node->inputs[1], builtin::sqrt);
    return is_op(node, builtin::mul) &&
           (is_root(node->inputs[0], builtin::rsqrt) || is_root(node->inputs[1], builtin::rsqrt));
  }

  /// A constant or a parameter, as it is seen through views.
  std::optional<Known> resolve(std::string name, bool through_casts) const {
    std::vector<std::pair<const Node*, std::size_t>> steps;  // With which of its outputs.
    bool is_shared = uses_.of(name) > 1;
    while (!known_value(graph_, name)) {
      const Node* node = producer_of(graph_, name);
      if (!node || steps.size() == max_views || has_symbols(*node)) return std::nullopt;
      if (kind_of(*node) != OpKind::view && !(through_casts && is_widening(graph_, node))) return std::nullopt;
      steps.emplace_back(node, std::ranges::find(node->outputs, name) - node->outputs.begin());
      name = node->inputs[0];
      is_shared = is_shared || uses_.of(name) > 1;
    }
    Tensor value = *known_value(graph_, name);
    for (; !steps.empty(); steps.pop_back()) {
      const auto [node, output] = steps.back();
      if (!is_op(node, builtin::cast)) value = views_of(graph_, *node, value)[output];
    }
    return Known{name, value, is_shared};
  }

  bool may_scale(const Known& weight) {
    if (always_) return true;
    if (!tied_) tied_ = tied_values(graph_, uses_);
    return !is_narrow_float(weight.value.type()) && !weight.is_shared && !tied_->contains(weight.name);
  }

  /// Whether the gain may move across a node. A cast to a 16-bit float would overflow or underflow on different
  /// elements without the gain.
  bool may_cross(const Node& node) const {
    return always_ || !is_op(node, builtin::cast) || !is_narrow_float(graph_.type_of(node.outputs[0]).type);
  }

  /// The weights that a value is multiplied by along its last axis. None, if anything else depends on it.
  std::vector<Weight> weights_of(const std::string& normed) {
    std::vector<Weight> weights;
    std::vector<std::pair<std::string, int>> pending = {{normed, graph_.type_of(normed).shape.size() - 1}};
    while (!pending.empty()) {
      const auto [value, axis] = pending.back();
      pending.pop_back();
      if (is_output(graph_, value)) return {};
      const int rank = static_cast<int>(graph_.type_of(value).shape.size());
      for (const Node* user : users_of(graph_, value)) {
        if (!uses_.is_live(*user)) continue;
        if (is_op(user, builtin::matmul)) {
          const int side = user->inputs[0] == value ? 1 : 0;
          const std::optional<Known> known = resolve(user->inputs[side], /*through_casts=*/false);
          if (axis != summed_axis(rank, 1 - side) || !known || !may_scale(*known)) return {};
          weights.push_back({user->outputs[0], side, *known});
        } else if (const std::optional<int> moved = axis_after(graph_, *user, axis); moved && may_cross(*user)) {
          for (const std::string& output : user->outputs) pending.emplace_back(output, *moved);
        } else {
          return {};
        }
      }
    }
    return weights;
  }

  static int summed_axis(int rank, int side) { return std::max(rank - 1 - side, 0); }

  /// Scales every weight that consumes the node's result, or none.
  bool move_gain(const Node& node, const std::string& gain_name) {
    const Dims& shape = graph_.type_of(node.outputs[0]).shape;
    const Dims& gain_shape = graph_.type_of(gain_name).shape;
    if (gain_shape.empty() || gain_shape.back() != shape.back() || product(gain_shape) != shape.back()) return false;
    const std::optional<Known> gain = resolve(gain_name, /*through_casts=*/true);
    if (!gain) return false;
    std::vector<Weight> weights = weights_of(node.outputs[0]);
    for (Weight& weight : weights) {
      Tensor& value = weight.known.value;
      const std::optional<Tensor> result = scaled(value, summed_axis(value.rank(), weight.side), gain->value);
      if (!result) return false;
      value = *result;
    }
    for (const Weight& weight : weights) new_weights_[weight.product] = weight;
    return !weights.empty();
  }

  const Graph& graph_;
  Uses uses_;
  bool always_;
  std::optional<std::unordered_set<std::string>> tied_;
  std::unordered_map<std::string, Weight> new_weights_;  ///< By their products, which the traversal has yet to reach.
};

}  // namespace

PassResult fold_norm_weight(const Graph& graph, const PassOptions& options) {
  return rewrite(graph, GainFolder(graph, options.always_fold_norm_weight));
}

}  // namespace weft::graph
