#include "dsl/graph/passes/target_traits.h"

#include <algorithm>

#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft::graph {

bool suits_tensor_cores(const TensorType& a, const TensorType& b, const Target& target) {
  int batches = 0;
  for (std::size_t back = 3; back <= std::max(a.shape.size(), b.shape.size()); ++back) {
    const auto is_batched = [&](const Dims& shape) {
      return back <= shape.size() && !is_unit(shape[shape.size() - back]);
    };
    batches += is_batched(a.shape) || is_batched(b.shape) ? 1 : 0;
  }
  // These are products with a vector, which would leave most of each tile empty.
  const bool is_batch_of_rows = batches > 0 && is_unit(a.shape[a.shape.size() - 2]);
  if (is_batch_of_rows || is_unit(a.shape.back()) || is_unit(b.shape.back())) return false;
  return tensor_core::takes_product(target, a.type, batches);
}

bool suits_tensor_cores(const TypedNode& node, const Target& target) {
  const IndexMap left = index_maps(node)[0];
  if (!has_windows(left)) return suits_tensor_cores(node.inputs[0], node.inputs[1], target);
  // Small groups, as a depthwise filter has, would leave most of each tile empty.
  const auto is_large = [&](int axis) {
    return std::min(left.at<coordinate::OfGroup>(axis).outputs, left.at<coordinate::OfGroup>(axis).size) >= 8;
  };
  // A tensor of one element has no axis to tile, and as a constant is not even in memory.
  const auto has_axis = [](const TensorType& type) { return !non_unit_axes(type.shape).empty(); };
  return std::ranges::all_of(left.axes_with<coordinate::OfGroup>(), is_large) &&
         std::ranges::all_of(node.inputs, has_axis) && has_axis(node.output) &&
         tensor_core::takes_product(target, node.inputs[0].type, 0);
}

bool suits_flash_attention(const Graph& graph, const Node& node, const Target& target) {
  const TensorType& output = graph.type_of(node.outputs[0]);
  const auto batches = static_cast<int>(non_unit_axes(leading(output.shape, 2)).size());
  const auto suits = [&](const TensorType& type) {
    const std::int64_t size = type.shape.back().constant().value_or(0);
    // A head that is no multiple of 16 bytes would get the slow, guarded kernel.
    return size >= 16 && size % 8 == 0 && tensor_core::takes_attention(target, type.type, batches, size);
  };
  return suits(graph.type_of(node.inputs[0])) && suits(output);
}

int lanes_of(const Dims& input, const std::vector<int>& axes, const Target& target) {
  const std::vector<int> non_unit = non_unit_axes(input);
  if (non_unit.empty() || std::ranges::count(axes, non_unit[0]) == 0) return 1;
  const std::optional<std::int64_t> extent = input[non_unit[0]].constant();
  if (target.api() == Target::Api::cpu) return !extent || *extent >= 256 ? 32 : *extent >= 16 ? 8 : 1;
  if (!extent) return 128;
  return *extent >= 4096 ? 1024 : *extent >= 1024 ? 512 : *extent >= 128 ? 128 : *extent > 16 ? 32 : 1;
}

}  // namespace weft::graph
