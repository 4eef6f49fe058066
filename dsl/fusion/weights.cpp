#include "dsl/fusion/weights.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "dsl/fusion/extents.h"
#include "dsl/graph/builder.h"
#include "dsl/graph/edges.h"
#include "dsl/graph/op_table.h"

namespace weft::fusion {
namespace {

using graph::Builder;

/// A matmul's right operand, taken apart.
struct Weight {
  std::string source;
  std::vector<const Node*> transposes;  ///< The last to apply first.
  bool is_widened = false;
  const Tensor* turned = nullptr;  ///< Its value, if it is a parameter that is a dense matrix transposed.
};

Weight weight_of(const Graph& graph, const Node& matmul) {
  Weight weight{matmul.inputs[1]};
  for (const Node* node = graph::producer_of(graph, weight.source); node != nullptr;
       node = graph::producer_of(graph, weight.source)) {
    if (is_widening(graph, node)) {
      weight.is_widened = true;
    } else if (node->op == "transpose" && weight.transposes.size() < 2) {
      weight.transposes.push_back(node);
    } else {
      return weight;
    }
    weight.source = node->inputs[0];
  }
  const Tensor* value = graph::known_value(graph, weight.source);
  if (value != nullptr && value->rank() == 2 && !value->is_dense() && value->permute({1, 0}).is_dense()) {
    weight.turned = value;
  }
  return weight;
}

/// Whether a node is a matmul by a parameter of its own, in whole vectors, whose result only views read.
bool is_projection(const Graph& graph, const Node& node) {
  if (node.op != "matmul" || graph::is_output(graph, node.outputs[0])) return false;
  const std::string& weight = node.inputs[1];
  const Dims& shape = graph.type_of(weight).shape;
  const auto is_view = [](const Node* user) { return graph::op_named(user->op).kind == graph::OpKind::view; };
  return graph.parts().params.contains(weight) && graph::users_of(graph, weight).size() == 1 && shape.size() == 2 &&
         is_multiple(shape[1], 8) && std::ranges::all_of(graph::users_of(graph, node.outputs[0]), is_view);
}

void add_joined(Builder& builder, const Graph& graph, const std::vector<const Node*>& matmuls) {
  Node split{"split"};
  Dims widths;
  std::int64_t total = 0;
  for (const Node* matmul : matmuls) {
    split.outputs.push_back(matmul->outputs[0]);
    widths.push_back(graph.type_of(matmul->inputs[1]).shape[1]);
    total += *widths.back().constant();
  }
  const Node& first = *matmuls[0];
  const Tensor& like = graph.parts().params.at(first.inputs[1]);
  const Tensor joined = Tensor(like.type(), {total, like.shape()[0]}).permute({1, 0});
  std::int64_t start = 0;
  for (const Node* matmul : matmuls) {
    const Tensor& part = graph.parts().params.at(matmul->inputs[1]);
    joined.slice(1, start, part.shape()[1]).copy_from(part);
    start += part.shape()[1];
  }
  const std::string name = builder.new_name(first.inputs[1] + "_joined");
  builder.add_param(name, joined);
  split.inputs = {builder.add("matmul", {first.inputs[0], name}, first.attrs)};
  split.attrs = {{"axis", std::int64_t{-1}}, {"sizes", widths}};
  builder.add(split);
}

}  // namespace

bool is_widening(const Graph& graph, const Node* node) {
  return node != nullptr && node->op == "cast" && graph.type_of(node->outputs[0]).type == DType::f32 &&
         size_of(graph.type_of(node->inputs[0]).type) == 2;
}

Graph expose_weights(const Graph& graph) {
  const auto is_hidden = [&](const Node& node) {
    if (node.op != "matmul") return false;
    const Weight weight = weight_of(graph, node);
    return weight.is_widened || weight.turned != nullptr;
  };
  if (std::ranges::none_of(graph.parts().nodes, is_hidden)) return graph;
  Builder builder(graph);
  for (Node node : graph.parts().nodes) {
    if (is_hidden(node)) {
      const Weight weight = weight_of(graph, node);
      std::string value = weight.source;
      if (weight.turned != nullptr) {
        value = builder.new_name(weight.source);
        builder.add_param(value, weight.turned->permute({1, 0}));
        value = builder.add("transpose", {value});
      }
      for (std::size_t i = weight.transposes.size(); i-- > 0;) {
        value = builder.add("transpose", {value}, weight.transposes[i]->attrs);
      }
      node.inputs[1] = weight.is_widened ? builder.add("cast", {value}, {{"type", to_string(DType::f32)}}) : value;
    }
    builder.add(std::move(node));
  }
  return std::move(builder).finish(graph.parts().outputs);
}

Graph join_projections(const Graph& graph) {
  std::map<std::pair<std::string, DType>, std::vector<const Node*>> by_operand;
  for (const Node& node : graph.parts().nodes) {
    if (is_projection(graph, node)) by_operand[{node.inputs[0], graph.type_of(node.outputs[0]).type}].push_back(&node);
  }
  std::unordered_map<const Node*, const std::vector<const Node*>*> sets;
  for (const auto& [operand, matmuls] : by_operand) {
    if (matmuls.size() < 2) continue;
    for (const Node* matmul : matmuls) sets[matmul] = &matmuls;
  }
  if (sets.empty()) return graph;
  Builder builder(graph);
  for (const Node& node : graph.parts().nodes) {
    const auto set = sets.find(&node);
    if (set == sets.end()) {
      builder.add(node);
    } else if (set->second->front() == &node) {
      add_joined(builder, graph, *set->second);
    }
  }
  return std::move(builder).finish(graph.parts().outputs);
}

}  // namespace weft::fusion
