// The passes that rewrite the right operands of matmuls.

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/rewrite.h"

namespace weft::graph {
namespace {

/// A matmul's right operand, taken apart.
struct Weight {
  std::string source;
  std::vector<const Node*> transposes;  ///< The last to apply first.
  bool is_widened = false;
  const Tensor* transposed = nullptr;  ///< Its value, if it is a parameter that is a dense matrix transposed.
};

Weight weight_of(const Graph& graph, const Node& matmul) {
  Weight weight{matmul.inputs[1]};
  for (const Node* node = producer_of(graph, weight.source); node != nullptr;
       node = producer_of(graph, weight.source)) {
    if (is_widening(graph, node)) {
      weight.is_widened = true;
    } else if (is_op(node, builtin::transpose) && weight.transposes.size() < 2) {
      weight.transposes.push_back(node);
    } else {
      return weight;
    }
    weight.source = node->inputs[0];
  }
  const Tensor* value = known_value(graph, weight.source);
  if (value != nullptr && value->rank() == 2 && !value->is_dense() && value->permute({1, 0}).is_dense()) {
    weight.transposed = value;
  }
  return weight;
}

/// A matmul that `join_projections` may merge with others. Its weight is a parameter that nothing else reads, with a
/// multiple of 8 columns, and only views read its result.
struct Projection {
  const Node* matmul;
  Tensor rows;  ///< The parameter, outputs by inputs.
  bool is_widened;
};

std::optional<Projection> as_projection(const Graph& graph, const Node& node) {
  if (!is_op(node, builtin::matmul) || is_output(graph, node.outputs[0])) return std::nullopt;
  const Weight weight = weight_of(graph, node);
  const auto param = graph.parts().params.find(weight.source);
  const auto is_view = [](const Node* user) { return kind_of(*user) == OpKind::view; };
  if (param == graph.parts().params.end() || param->second.rank() != 2 || users_of(graph, weight.source).size() > 1 ||
      !is_multiple(graph.type_of(node.inputs[1]).shape[1], 8) ||
      !std::ranges::all_of(users_of(graph, node.outputs[0]), is_view)) {
    return std::nullopt;
  }
  Tensor value = param->second;
  for (const Node* transpose : weight.transposes) value = value.permute(axes_attr(*transpose, "perm"));
  return Projection{&node, value.permute({1, 0}), weight.is_widened};
}

bool lie_end_to_end(const std::vector<Projection>& parts) {
  const auto is_gap = [](const Projection& a, const Projection& b) {
    return a.rows.data<std::byte>() + a.rows.bytes() != b.rows.data<std::byte>();
  };
  return std::ranges::all_of(parts, [](const Projection& part) { return part.rows.is_dense(); }) &&
         std::ranges::adjacent_find(parts, is_gap) == parts.end();
}

Tensor joined_rows(const std::vector<Projection>& parts) {
  const Tensor& first = parts[0].rows;
  Shape shape = {0, first.shape()[1]};
  for (const Projection& part : parts) shape[0] += part.rows.shape()[0];
  if (lie_end_to_end(parts)) {
    return Tensor::wrap(first.data(), first.type(), shape, {shape[1], 1}, Device::cpu,
                        std::make_shared<std::vector<Projection>>(parts));
  }
  Tensor joined(first.type(), shape);
  std::int64_t start = 0;
  for (const Projection& part : parts) {
    joined.slice(0, start, part.rows.shape()[0]).copy_from(part.rows);
    start += part.rows.shape()[0];
  }
  return joined;
}

void add_joined(Builder& builder, const std::vector<Projection>& parts) {
  Node split{"split"};
  Dims widths;
  for (const Projection& part : parts) {
    split.outputs.push_back(part.matmul->outputs[0]);
    widths.emplace_back(part.rows.shape()[0]);
  }
  const Node& first = *parts[0].matmul;
  std::string weight = builder.new_name("joined");
  builder.add_param(weight, joined_rows(parts).permute({1, 0}));
  if (parts[0].is_widened) weight = builder.add("cast", {weight}, {{"type", to_string(DType::f32)}});
  split.inputs = {builder.add("matmul", {first.inputs[0], weight}, first.attrs)};
  split.attrs = {{"axis", std::int64_t{-1}}, {"sizes", widths}};
  builder.add(split);
}

}  // namespace

PassResult expose_weights(const Graph& graph, const Target& /*target*/) {
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (!is_op(node, builtin::matmul)) return false;
    const Weight weight = weight_of(graph, node);
    if (!weight.is_widened && weight.transposed == nullptr) return false;
    Builder& builder = out.builder();
    std::string value = weight.source;
    if (weight.transposed != nullptr) {
      value = builder.new_name(weight.source);
      builder.add_param(value, weight.transposed->permute({1, 0}));
      value = builder.add("transpose", {value});
    }
    for (std::size_t i = weight.transposes.size(); i-- > 0;) {
      value = builder.add("transpose", {value}, weight.transposes[i]->attrs);
    }
    if (weight.is_widened) value = out.cast(value, DType::f32);
    builder.add(Node{node.op, {node.inputs[0], value}, node.outputs, node.attrs});
    out.count_change();
    return true;
  });
}

PassResult join_projections(const Graph& graph, const Target& target) {
  // A GPU takes a copy of the weights in any case. Elsewhere they are joined only if they lie end to end in memory.
  const bool may_copy = target.api() == Target::Api::cuda;
  std::map<std::tuple<std::string, DType, DType>, std::vector<Projection>> by_operand;
  for (const Node& node : graph.parts().nodes) {
    if (const std::optional<Projection> part = as_projection(graph, node)) {
      by_operand[{node.inputs[0], part->rows.type(), graph.type_of(node.outputs[0]).type}].push_back(*part);
    }
  }
  std::unordered_map<const Node*, std::vector<Projection>*> sets;
  for (auto& [operand, parts] : by_operand) {
    if (!may_copy) std::ranges::sort(parts, {}, [](const Projection& part) { return part.rows.data(); });
    if (parts.size() < 2 || !(may_copy || lie_end_to_end(parts))) continue;
    for (const Projection& part : parts) sets[part.matmul] = &parts;
  }
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    const auto set = sets.find(&node);
    if (set == sets.end()) return false;
    if (std::ranges::min(*set->second, {}, &Projection::matmul).matmul == &node)
      add_joined(out.builder(), *set->second);
    out.count_change();
    return true;
  });
}

}  // namespace weft::graph
