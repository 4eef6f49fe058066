#include "dsl/graph/partition/primitives.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "dsl/graph/codegen/attention.h"
#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ir/widening.h"
#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/partition/extents.h"
#include "dsl/graph/partition/split_products.h"
#include "dsl/graph/partition/weights.h"
#include "runtime/support/fail.h"

namespace weft::fusion {
namespace {

using graph::Builder;
using graph::OpKind;

constexpr std::size_t widest_concat = 16;

OpKind kind_of(const Node& node) { return graph::op_named(node.op).kind; }

/// The nodes that the outputs need, each after its inputs, depth first.
std::vector<const Node*> needed_nodes(const Graph& graph) {
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen = {nullptr};
  std::vector<std::pair<const Node*, std::size_t>> path;
  const auto enter = [&](const std::string& value) {
    const Node* node = graph::producer_of(graph, value);
    if (seen.insert(node).second) path.emplace_back(node, 0);
  };
  for (const std::string& output : graph.parts().outputs) {
    for (enter(output); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->inputs.size()) {
        enter(node->inputs[next++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

Graph expand_composites(const Graph& graph, const std::vector<const Node*>& nodes, const PlanOptions& options) {
  Builder builder(graph);
  for (const Node* node : nodes) {
    const graph::Op& op = graph::op_named(node->op);
    const bool stays =
        op.expand == nullptr || (node->op == "flash_attn" && keeps_attention_whole(graph, *node, options));
    stays ? builder.add(*node) : op.expand(builder, *node);
  }
  return std::move(builder).finish(graph.parts().outputs);
}

class Simplifier {
 public:
  Simplifier(const Graph& graph, const PlanOptions& options)
      : graph_(graph), target_(options.target), builder_(graph) {}

  Primitives rewrite() && {
    for (const Node& node : graph_.parts().nodes) {
      if (is_left_to_product(node)) continue;
      switch (kind_of(node)) {
        case OpKind::matmul: add_matmul(node); break;
        case OpKind::reduction: add_reduction(node); break;
        case OpKind::custom: add_custom(node); break;
        default: node.op == "concat" ? add_concat(node) : builder_.add(node);
      }
    }
    return {std::move(builder_).finish(graph_.parts().outputs), {}, std::move(stored_vectors_)};
  }

 private:
  const Dims& shape_of(const std::string& value) const { return builder_.type_of(value).shape; }

  std::string reshape(const std::string& value, const Dims& shape) {
    return shape == shape_of(value) ? value : builder_.add("reshape", {value}, {{"shape", shape}});
  }

  std::string cast(const std::string& value, DType type) {
    return type == builder_.type_of(value).type ? value : builder_.add("cast", {value}, {{"type", to_string(type)}});
  }

  /// Gives a value the name, the shape and the type of the node's output.
  void conclude(const Node& node, const std::string& value) {
    const TensorType& wanted = graph_.type_of(node.outputs[0]);
    builder_.add({"reshape", {cast(value, wanted.type)}, node.outputs, {{"shape", wanted.shape}}});
  }

  bool is_transposed(const std::string& matrix) const {
    const Node* node = graph::producer_of(graph_, matrix);
    if (node == nullptr || node->op != "transpose") return false;
    const std::vector<int> perm = graph::axes_attr(*node, "perm");
    return perm.size() > 1 && perm[perm.size() - 2] == static_cast<int>(perm.size()) - 1;
  }

  /// Whether a value is a norm's result: a product with an rsqrt, and then at most a gain, a bias and a cast.
  bool is_normalised(const std::string& value) const {
    const Node* node = graph::producer_of(graph_, value);
    for (int step = 0; step < 4 && node != nullptr && kind_of(*node) == OpKind::pointwise; ++step) {
      const Node* last = graph::producer_of(graph_, node->inputs.back());
      if (node->op == "mul" && last != nullptr && last->op == "rsqrt") return true;
      node = graph::producer_of(graph_, node->inputs[0]);
    }
    return false;
  }

  /// On a GPU a launch costs more than a norm in each block of a small product.
  bool is_worth_storing(const std::string& vector, double products) const {
    if (target_.api() != Target::Api::cpu && products <= 1 << 23 && is_normalised(vector)) return false;
    return products >= 1 << 16;
  }

  /// Whether a node widens the right operand of one matmul of a single row, which converts its terms anyway.
  bool is_left_to_product(const Node& node) const {
    if (!graph::is_widening(graph_, &node) || graph::is_output(graph_, node.outputs[0])) return false;
    const std::vector<const Node*>& users = graph::users_of(graph_, node.outputs[0]);
    if (users.size() != 1 || users[0]->op != "matmul" || users[0]->inputs[1] != node.outputs[0]) return false;
    const Dims& left = graph_.type_of(users[0]->inputs[0]).shape;
    return left.size() == 1 || is_unit(left.end()[-2]);
  }

  void add_matmul(Node node) {
    if (const Node* cast = graph::producer_of(graph_, node.inputs[1]); cast != nullptr && is_left_to_product(*cast)) {
      node.inputs[1] = cast->inputs[0];
    }
    Dims a_shape = shape_of(node.inputs[0]), b_shape = shape_of(node.inputs[1]);
    const bool has_vector = a_shape.size() == 1 || b_shape.size() == 1;
    if (a_shape.size() == 1) a_shape.insert(a_shape.begin(), 1);
    if (b_shape.size() == 1) b_shape.emplace_back(1);
    std::string a = reshape(node.inputs[0], a_shape), b = reshape(node.inputs[1], b_shape);
    const bool one_row = is_unit(a_shape[a_shape.size() - 2]), one_column = is_unit(b_shape.back());
    // A row by rows of weights is limited by memory, and tiles would leave most of a GPU without any to load.
    const bool is_by_rows = one_row && (is_transposed(node.inputs[1]) || is_too_long_for_tensor_cores(a_shape.back()));
    if ((!one_row && !one_column) ||
        (!is_by_rows && suits_tensor_cores(builder_.type_of(a), builder_.type_of(b), target_))) {
      if (const auto sum = add_product_in_parts(builder_, a, b, target_)) {
        return conclude(node, *sum);
      }
      if (has_vector) return conclude(node, builder_.add("matmul", {a, b}, node.attrs));
      return builder_.add(node);
    }
    // With a vector nothing is used twice, so this is a sum of products, run in the order in which the matrix lies.
    const bool along_rows = one_column ? !is_transposed(node.inputs[0]) : is_transposed(node.inputs[1]);
    std::string& swapped = along_rows ? b : a;
    swapped = builder_.add("transpose", {swapped}, {{"dim0", std::int64_t{-2}}, {"dim1", std::int64_t{-1}}});
    const DType type = graph::compute_type(builder_.type_of(a).type);
    const std::string terms = builder_.add("mul", {cast(a, type), cast(b, type)});
    const int axis = static_cast<int>(shape_of(terms).size()) - (along_rows ? 1 : 2);
    if (const std::string& vector = node.inputs[one_column ? 1 : 0];
        along_rows && is_worth_storing(vector, typical(shape_of(terms)))) {
      stored_vectors_.insert(vector);
    }
    conclude(node, reduce_in_parts("sum", terms, {axis}));
  }

  /// The number of parts into which to cut an axis, so that a reduction has work for the whole machine.
  std::int64_t parts_for(const Dims& shape, const std::vector<int>& axes, const Dim& extent) const {
    const bool on_gpu = target_.api() != Target::Api::cpu;
    const double size = typical(shape);
    double results = size;
    for (const int axis : axes) results /= typical(shape[axis]);
    const double side_by_side = results * lanes_of(shape, axes, target_);
    const double wanted = on_gpu ? 1 << 17 : 1 << 10;
    if (size < 1 << 20 || side_by_side * 8 > wanted || !extent.constant()) return 1;
    std::int64_t parts = std::min<std::int64_t>(wanted / side_by_side, *extent.constant() / 16);
    while (parts > 1 && *extent.constant() % parts != 0) --parts;
    return parts < 4 ? 1 : parts;
  }

  /// The outermost reduced axis that can be cut, and its number of parts.
  std::pair<int, std::int64_t> find_cut(const Dims& shape, const std::vector<int>& axes) const {
    if (shape.size() == graph::max_rank) return {0, 1};
    for (const int axis : axes) {
      if (const std::int64_t parts = parts_for(shape, axes, shape[axis]); parts > 1) return {axis, parts};
    }
    return {0, 1};
  }

  /// Keeps the reduced axes, and a cut one twice. The last reduction has any other attributes of `last`.
  std::string reduce_in_parts(const std::string& op, const std::string& value, const std::vector<int>& axes,
                              const Attributes& last = {}) {
    const auto reduce = [&](const std::string& input, const Dims& which, Attributes attrs) {
      attrs["axes"] = which;
      attrs["keepdims"] = true;
      return builder_.add(op, {input}, std::move(attrs));
    };
    Dims shape = shape_of(value);
    const auto [cut, parts] = find_cut(shape, axes);
    if (parts == 1) return reduce(value, Dims(axes.begin(), axes.end()), last);
    shape[cut] = *shape[cut].divided_by(parts);
    shape.insert(shape.begin() + cut, parts);
    Dims within;
    for (const int axis : axes) within.emplace_back(axis < cut ? axis : axis + 1);
    const std::string wide = cast(value, graph::compute_type(builder_.type_of(value).type));
    return reduce(reduce(reshape(wide, shape), within, {}), {cut}, last);
  }

  void add_reduction(const Node& node) {
    const Dims& shape = shape_of(node.inputs[0]);
    const std::vector<int> axes = graph::axes_attr(node, "axes");
    if (find_cut(shape, axes).second == 1) return builder_.add(node);
    conclude(node, reduce_in_parts(node.op, node.inputs[0], axes, node.attrs));
  }

  void add_concat(Node node) {
    for (std::string& input : node.inputs) input = cast(input, graph_.type_of(node.outputs[0]).type);
    while (node.inputs.size() > widest_concat) {
      std::vector<std::string> joined;
      for (auto next = node.inputs.begin(); next != node.inputs.end();) {
        const auto end = next + std::min<std::ptrdiff_t>(widest_concat, node.inputs.end() - next);
        joined.push_back(builder_.add("concat", {next, end}, node.attrs));
        next = end;
      }
      node.inputs = joined;
    }
    builder_.add(node);
  }

  /// A user's op takes dense tensors, so views that may not be dense are copied.
  void add_custom(Node node) {
    for (std::string& input : node.inputs) {
      const Node* source = graph::producer_of(graph_, input);
      while (source != nullptr && source->op == "reshape") source = graph::producer_of(graph_, source->inputs[0]);
      if (source == nullptr || kind_of(*source) != OpKind::view) continue;
      input = builder_.add("cast", {input}, {{"type", to_string(builder_.type_of(input).type)}});
    }
    builder_.add(node);
  }

  const Graph& graph_;
  const Target& target_;
  Builder builder_;
  std::unordered_set<std::string> stored_vectors_;
};

}  // namespace

void check_sizes(const Graph& graph) {
  for (const Node& node : graph.parts().nodes) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const std::string& value : *values) {
        const TensorType& type = graph.type_of(value);
        if (product(type.shape).constant().value_or(0) <= std::numeric_limits<std::int32_t>::max()) continue;
        fail(Error::bad_graph, "node {}: {} is {}, and a graph's tensors must have fewer than 2^31 elements",
             node.outputs[0], value, to_string(type));
      }
    }
  }
}

Primitives write_out(const Graph& graph, const PlanOptions& options) {
  const Graph exposed = expose_weights(graph);
  const std::vector<const Node*> needed = needed_nodes(exposed);
  const Graph expanded = expand_composites(exposed, needed, options);
  // Before matmuls become sums, whose terms are never stored and may be more.
  check_sizes(expanded);
  Primitives primitives = Simplifier(expanded, options).rewrite();
  // What is written for a node ends with one that has its name.
  std::unordered_set<std::string> originals;
  for (const Node* node : needed) originals.insert(node->outputs[0]);
  int origin = 0;
  for (const Node& node : primitives.graph.parts().nodes) {
    primitives.origins.push_back(origin);
    if (originals.contains(node.outputs[0])) ++origin;
  }
  return primitives;
}

bool has_tensor_cores(const Target& target) { return target.compute_capability() >= 80; }

bool suits_tensor_cores(const TensorType& a, const TensorType& b, const Target& target) {
  if (!has_tensor_cores(target) || size_of(a.type) != 2) return false;
  int batches = 0;
  for (std::size_t back = 3; back <= std::max(a.shape.size(), b.shape.size()); ++back) {
    const auto is_long = [&](const Dims& shape) {
      return back <= shape.size() && !is_unit(shape[shape.size() - back]);
    };
    batches += is_long(a.shape) || is_long(b.shape) ? 1 : 0;
  }
  const bool one_row = is_unit(a.shape[a.shape.size() - 2]);
  return !is_unit(a.shape.back()) && !is_unit(b.shape.back()) && batches <= (one_row ? 0 : 2);
}

std::vector<int> reduced_axes(const Dims& input, const Node& reduction) {
  const std::vector<int> named = graph::axes_attr(reduction, "axes");
  std::vector<int> axes = long_axes(input);
  std::erase_if(axes, [&](int axis) { return std::ranges::count(named, axis) == 0; });
  return axes;
}

int lanes_of(const Dims& input, const std::vector<int>& axes, const Target& target) {
  const std::vector<int> long_ones = long_axes(input);
  if (long_ones.empty() || std::ranges::count(axes, long_ones[0]) == 0) return 1;
  const std::optional<std::int64_t> extent = input[long_ones[0]].constant();
  if (target.api() == Target::Api::cpu) return !extent || *extent >= 256 ? 32 : *extent >= 16 ? 8 : 1;
  if (!extent) return 128;
  return *extent >= 4096 ? 1024 : *extent >= 1024 ? 512 : *extent >= 128 ? 128 : *extent > 16 ? 32 : 1;
}

}  // namespace weft::fusion
