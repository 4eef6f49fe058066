#include <weft/error.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/attention.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "runtime/tensor/scalar.h"

namespace weft::graph {
namespace {

// A finite mask of this value or less counts as hiding a key, and flash_attn keeps the value. A weaker mask is taken
// for a bias, and is not matched.
constexpr double hiding_value = -9e8;
// A key may be skipped only while the scores stay well below its mask in size, which only the user can promise. This
// admits -10,000 rounded to bf16.
constexpr double fast_math_hiding_value = -9e3;

struct Match {
  Node flash_attn;
  std::vector<std::string> inner;  ///< The values that it does away with.
};

bool swaps_last_two_axes(const Node& transpose) {
  std::vector<int> perm = axes_attr(transpose, "perm");
  if (perm.size() < 2) return false;
  std::swap(perm.end()[-1], perm.end()[-2]);
  return std::ranges::is_sorted(perm);
}

/// Without a key for every query, a causal mask hides a whole row, for which softmax gives NaN and flash_attn zeros.
bool every_query_has_a_key(const Dims& scores) {
  const Dim spare_keys = scores.end()[-1] - scores.end()[-2];
  return scores.end()[-2] == 1 || std::ranges::all_of(spare_keys.terms(), [](const auto& t) { return t.second > 0; });
}

class Matcher {
 public:
  Matcher(const Graph& graph, bool fast_math) : graph_(graph), uses_(graph), fast_math_(fast_math) {}

  /// Walks back from the product with v.
  std::optional<Match> match(const Node& last) {
    if (!is_op(last, builtin::matmul) || !uses_.is_live(last)) return std::nullopt;
    const TensorType& scores = graph_.type_of(last.inputs[0]);
    if (scores.shape.size() < 2) return std::nullopt;

    Match match;
    const auto step_to = [&](const std::string& value) -> const Node* {
      match.inner.push_back(value);
      return uses_.of(value) == 1 && graph_.type_of(value) == scores ? producer_of(graph_, value) : nullptr;
    };
    const Node* node = step_to(last.inputs[0]);
    if (!is_op(node, builtin::softmax) || attr<std::int64_t>(*node, "axis") + 1 != std::ssize(scores.shape)) {
      return std::nullopt;
    }
    node = step_to(node->inputs[0]);
    double fill = -HUGE_VAL;
    const std::string* unmasked = node ? masked_operand(*node, scores, fill) : nullptr;
    const bool adds_mask = unmasked != nullptr && (is_op(node, builtin::add) || hiding_of(node->attrs) == Hiding::add);
    if (unmasked) node = step_to(*unmasked);
    double scale = 1;
    if (const std::string* unscaled = node ? scaled_operand(*node, scale) : nullptr) node = step_to(*unscaled);
    if (!is_op(node, builtin::matmul)) return std::nullopt;
    const Node* transpose = made_by(graph_, node->inputs[1], builtin::transpose);
    if (!transpose || !swaps_last_two_axes(*transpose)) return std::nullopt;

    match.flash_attn = {"flash_attn",
                        {node->inputs[0], transpose->inputs[0], last.inputs[1]},
                        last.outputs,
                        {{"causal", unmasked != nullptr}, {"scale", scale}}};
    // In the pattern, a hidden key still passes on a NaN or an infinity, and a large score overcomes a finite mask.
    // These attributes make flash_attn do the same.
    if (!fast_math_) {
      match.flash_attn.attrs["hidden"] = std::string(adds_mask ? "add" : "replace");
      match.flash_attn.attrs["fill"] = fill;
    }
    if (!can_stand_in(match.flash_attn, scores.type)) return std::nullopt;
    return match;
  }

 private:
  const std::string* masked_operand(const Node& node, const TensorType& scores, double& fill) {
    if (!every_query_has_a_key(scores.shape)) return nullptr;
    if (is_op(node, builtin::causal_mask) && attr<double>(node, "fill") <= hiding_) {
      fill = make_scalar(scores.type, attr<double>(node, "fill")).get({});
      return &node.inputs[0];
    }
    if (!is_op(node, builtin::add)) return nullptr;
    for (const int side : {0, 1}) {
      if (const std::optional<double> found = fill_of_mask(node.inputs[1 - side], scores.shape)) {
        fill = *found;
        return &node.inputs[side];
      }
    }
    return nullptr;
  }

  /// What a causal mask holds for hidden keys, which without fast math must be the same for all.
  std::optional<double> fill_of_mask(const std::string& name, const Dims& scores) {
    const Tensor* mask = known_value(graph_, name);
    if (!mask || mask->rank() < 2) return std::nullopt;
    const std::int64_t queries = mask->shape().end()[-2];
    const std::int64_t keys = mask->shape().end()[-1];
    if (scores.end()[-2] != queries || scores.end()[-1] != keys) return std::nullopt;
    const auto [entry, is_new] = fills_.try_emplace(name);
    if (!is_new) return entry->second;
    std::optional<double> fill;
    const bool is_causal = all_elements(*mask, [&](double value, std::int64_t position) {
      if (position % keys <= position / keys % queries + keys - queries) return value == 0;
      if (!fill) fill = value;
      return value <= hiding_ && (fast_math_ || value == *fill);
    });
    if (is_causal) entry->second = fill.value_or(-HUGE_VAL);
    return entry->second;
  }

  const std::string* scaled_operand(const Node& node, double& scale) const {
    if (!is_op(node, builtin::mul) && !is_op(node, builtin::div)) return nullptr;
    for (int side = 0; side < (is_op(node, builtin::mul) ? 2 : 1); ++side) {
      const Tensor* factor = known_value(graph_, node.inputs[1 - side]);
      if (!factor || factor->size() != 1) continue;
      const double value = factor->to(Device::cpu).get(Shape(factor->rank(), 0));
      if (std::isnan(value) || std::abs(value) < 0x1p-126 || std::abs(value) > 0x1p126) continue;
      scale = is_op(node, builtin::mul) ? value : 1 / value;
      return &node.inputs[side];
    }
    return nullptr;
  }

  /// Whether the op accepts these operands, and gives the type that the pattern gave.
  bool can_stand_in(const Node& flash_attn, DType type) const {
    std::vector<TensorType> inputs;
    for (const std::string& input : flash_attn.inputs) inputs.push_back(graph_.type_of(input));
    if (std::ranges::any_of(inputs, [&](const TensorType& in) { return in.type != type; })) return false;
    Attributes attrs = flash_attn.attrs;
    try {
      return builtin::flash_attn.infer(inputs, attrs)[0] == graph_.type_of(flash_attn.outputs[0]);
    } catch (const Error&) {
      return false;
    }
  }

  const Graph& graph_;
  Uses uses_;
  bool fast_math_;
  double hiding_ = fast_math_ ? fast_math_hiding_value : hiding_value;
  std::unordered_map<std::string, std::optional<double>> fills_;  ///< Layers share their mask.
};

}  // namespace

PassResult match_attention(const Graph& graph, const PassOptions& options) {
  Matcher matcher(graph, options.fast_math);
  std::unordered_map<std::string, Node> replacements;
  std::unordered_set<std::string> inner;
  for (const Node& node : graph.parts().nodes) {
    std::optional<Match> match = matcher.match(node);
    // One pattern's last product can be the next one's first.
    if (!match || replacements.contains(match->inner.back())) continue;
    inner.insert(match->inner.begin(), match->inner.end());
    replacements[node.outputs[0]] = std::move(match->flash_attn);
  }
  if (replacements.empty()) return {graph, 0};

  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (const auto found = replacements.find(node.outputs[0]); found != replacements.end()) {
      out.builder().add(found->second);
      out.count_change();
      return true;
    }
    // Any other reader of an inner value is dead, and goes with it.
    const auto is_gone = [&](const std::string& value) { return inner.contains(value); };
    if (!is_gone(node.outputs[0]) && std::ranges::none_of(node.inputs, is_gone)) return false;
    inner.insert(node.outputs.begin(), node.outputs.end());
    return true;
  });
}

}  // namespace weft::graph
