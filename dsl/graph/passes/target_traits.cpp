#include "dsl/graph/passes/target_traits.h"

#include <algorithm>

#include "dsl/graph/ops/ops.h"
#include "dsl/graph/partition/extents.h"

namespace weft::graph {
namespace {

using fusion::is_unit;
using fusion::long_axes;

bool has_tensor_cores(const Target& target) { return target.compute_capability() >= 80; }

}  // namespace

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

bool suits_flash_attention(const Graph& graph, const Node& node, const Target& target) {
  const auto suits = [](const TensorType& type) {
    const std::int64_t size = type.shape.back().constant().value_or(0);
    return size_of(type.type) == 2 && size >= 16 && size <= 128 && size % 8 == 0;
  };
  const TensorType& output = graph.type_of(node.outputs[0]);
  return has_tensor_cores(target) && suits(graph.type_of(node.inputs[0])) && suits(output) &&
         long_axes(leading(output.shape, 2)).size() <= 2;
}

int lanes_of(const Dims& input, const std::vector<int>& axes, const Target& target) {
  const std::vector<int> long_ones = long_axes(input);
  if (long_ones.empty() || std::ranges::count(axes, long_ones[0]) == 0) return 1;
  const std::optional<std::int64_t> extent = input[long_ones[0]].constant();
  if (target.api() == Target::Api::cpu) return !extent || *extent >= 256 ? 32 : *extent >= 16 ? 8 : 1;
  if (!extent) return 128;
  return *extent >= 4096 ? 1024 : *extent >= 1024 ? 512 : *extent >= 128 ? 128 : *extent > 16 ? 32 : 1;
}

}  // namespace weft::graph
