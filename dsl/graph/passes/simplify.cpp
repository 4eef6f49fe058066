#include <cmath>
#include <map>
#include <tuple>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/known.h"
#include "dsl/graph/passes/orders.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"
#include "runtime/tensor/element_type.h"

namespace weft::graph {
namespace {

/// Returns nothing if the reciprocal of some element is not a normal number of that type.
std::optional<Tensor> reciprocal_of(const Tensor& divisor, DType type) {
  const double smallest = float_format(type).smallest_normal;
  const Tensor reciprocal(DType::f64, divisor.shape());
  const bool is_normal = all_elements(divisor, [&](double value, std::int64_t position) {
    reciprocal.data<double>()[position] = 1 / value;
    return std::abs(value) >= smallest && std::abs(value) <= 1 / smallest;
  });
  return is_normal ? std::optional(reciprocal.to(type)) : std::nullopt;
}

class Simplifier {
 public:
  Simplifier(const Graph& graph, bool fast_math) : graph_(graph), uses_(graph), fast_math_(fast_math) {}

  bool operator()(GraphRewriter& out, const Node& node) {
    if (!uses_.is_live(node)) return false;
    const std::string* same = unchanged_operand(node);
    if (!same) same = restored_operand(out, node);
    if (same) {
      uses_.bypass(node.outputs[0], *same);
      out.replace(node.outputs[0], *same);
    } else if (!fast_math_ || !is_op(node, builtin::div) || !multiply_by_reciprocal(out, node)) {
      return false;
    }
    out.count_change();
    return true;
  }

 private:
  /// Whether a value is a constant or a parameter whose elements all equal `wanted`. Without `any_sign`, -0 is not +0.
  bool is_all(const std::string& name, double wanted, bool any_sign) {
    const Tensor* tensor = known_value(graph_, name);
    if (!tensor) return false;
    const auto [entry, is_new] = is_all_.try_emplace({name, wanted, std::signbit(wanted), any_sign});
    const auto is_wanted = [&](double value, std::int64_t) {
      return value == wanted && (any_sign || std::signbit(value) == std::signbit(wanted));
    };
    if (is_new) entry->second = all_elements(*tensor, is_wanted);
    return entry->second;
  }

  /// The x of x·1, x/1, x + 0 and x - 0, unless the op also broadcasts or promotes it.
  const std::string* unchanged_operand(const Node& node) {
    const bool commutes = is_op(node, builtin::add) || is_op(node, builtin::mul);
    if (!commutes && !is_op(node, builtin::sub) && !is_op(node, builtin::div)) return nullptr;
    // -0 + 0 is +0, so only a negative zero adds nothing to a float.
    const double neutral = is_op(node, builtin::add) ? -0.0 : is_op(node, builtin::sub) ? 0 : 1;
    const bool any_sign = fast_math_ || !is_float(graph_.type_of(node.outputs[0]).type);
    for (int side = 0; side < (commutes ? 2 : 1); ++side) {
      const std::string& x = node.inputs[side];
      if (is_all(node.inputs[1 - side], neutral, any_sign) && graph_.type_of(x) == graph_.type_of(node.outputs[0]))
        return &x;
    }
    return nullptr;
  }

  /// The x of -(-x), and of a transpose that undoes another.
  const std::string* restored_operand(const GraphRewriter& out, const Node& node) const {
    if (!is_op(node, builtin::neg) && !is_op(node, builtin::transpose)) return nullptr;
    const Node* inner = made_by(graph_, node.inputs[0], op_of(node));
    if (!inner || uses_.of(node.inputs[0]) != 1) return nullptr;
    if (is_op(node, builtin::transpose) && inverse(axes_attr(*inner, "perm")) != axes_attr(node, "perm"))
      return nullptr;
    const std::string& x = out.current(inner->inputs[0]);
    return graph_.type_of(x) == graph_.type_of(node.outputs[0]) ? &x : nullptr;
  }

  bool multiply_by_reciprocal(GraphRewriter& out, const Node& node) {
    const Tensor* divisor = known_value(graph_, node.inputs[1]);
    if (!divisor) return false;
    const TensorType& x = graph_.type_of(node.inputs[0]);
    const DType result = graph_.type_of(node.outputs[0]).type;
    // A scalar does not widen a float tensor, so the reciprocal can stay an f32 beside 16-bit floats.
    const DType type = divisor->rank() == 0 && !x.shape.empty() && is_float(x.type) ? compute_type(result) : result;
    const auto [entry, is_new] = reciprocals_.try_emplace({node.inputs[1], type});
    if (const std::optional<Tensor> reciprocal = is_new ? reciprocal_of(*divisor, type) : std::nullopt) {
      entry->second = out.builder().new_name("reciprocal");
      out.add_known(entry->second, *reciprocal, /*is_param=*/producer_of(graph_, node.inputs[1]) == nullptr);
    }
    if (entry->second.empty()) return false;
    out.builder().add(Node{"mul", {node.inputs[0], entry->second}, node.outputs, {}});
    return true;
  }

  const Graph& graph_;
  Uses uses_;
  bool fast_math_;
  std::map<std::tuple<std::string, double, bool, bool>, bool> is_all_;
  std::map<std::pair<std::string, DType>, std::string> reciprocals_;  ///< Empty where there is none.
};

}  // namespace

PassResult simplify(const Graph& graph, const PassOptions& options) {
  return rewrite(graph, Simplifier(graph, options.fast_math));
}

}  // namespace weft::graph
