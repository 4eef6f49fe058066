#include "dsl/graph/ir/index_uses.h"

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/graph/ops/updates.h"

namespace weft::graph {

const std::string* indices_of(const Node& node) {
  const std::optional<std::size_t> input = op_of(node).inputs.indices;
  return input ? &node.inputs[*input] : position_of(node);
}

const std::string& viewed_value(const Graph& graph, const std::string& value) {
  const std::string* source = &value;
  for (const Node* node = producer_of(graph, value); node != nullptr && kind_of(*node) == OpKind::view;
       node = producer_of(graph, *source)) {
    source = &node->inputs.front();
  }
  return *source;
}

std::optional<IndexUse> index_use_of(const Graph& graph, const Node& node) {
  const std::string* indices = indices_of(node);
  if (indices == nullptr) return std::nullopt;
  for (const IndexMap& map : index_maps(graph, node)) {
    const std::vector<int> axes = map.axes_with<coordinate::Indirect>();
    if (axes.empty()) continue;
    if (map.at<coordinate::Indirect>(axes[0]).clips) return std::nullopt;
    return IndexUse{*indices, graph.type_of(node.inputs[map.input]), axes[0], 0};
  }
  const auto [rows, all] = placed_rows(graph.state(), node);
  if (rows.shape.end()[-2] == 0) return std::nullopt;  // A position that places no rows is not used.
  return IndexUse{*indices, all, static_cast<int>(all.shape.size()) - 2, rows.shape.end()[-2]};
}

std::int64_t checked_position(const Tensor& position, const Tensor& rows, const Tensor& data) {
  if (rows.shape().end()[-2] == 0) return 0;
  check_indices(position, {"", position.type(), data.type(), data.shape(), data.rank() - 2, rows.shape().end()[-2]});
  return static_cast<std::int64_t>(position.get(Shape(position.rank(), 0)));
}

}  // namespace weft::graph
