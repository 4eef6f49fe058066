#include "tests/support/graphs/random_graph.h"

#include <weft/graph_workload.h>

#include <algorithm>
#include <random>
#include <span>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/index_uses.h"
#include "tests/support/graphs/draft.h"

namespace weft::test {
namespace {

/// Whether a node takes this input itself as indices, which may also count from the end of their axis.
bool is_gathered_by(const Graph& graph, const std::string& input) {
  return std::ranges::any_of(graph::users_of(graph, input), [&](const Node* user) {
    const std::optional<graph::IndexUse> use = graph::index_use_of(graph, *user);
    return use && use->indices == input && use->rows == 0;
  });
}

}  // namespace

Graph random_graph(std::uint64_t seed, const RandomGraphOptions& options) {
  Draft draft(seed, options);
  while (draft.node_count() < options.nodes) draft.one_in(4) ? add_random_pattern(draft) : add_random_op(draft);
  return std::move(draft).finish();
}

Tensors random_inputs(const Graph& graph, std::uint64_t seed, const DimValues& dims) {
  std::mt19937_64 random(seed);
  GraphWorkloadOptions options{.seed = seed};
  for (const GraphInput& input : graph.parts().inputs) {
    for (const Dim& extent : *input.shape) {
      const std::optional<std::string> symbol = extent.symbol();
      if (symbol) options.dims.try_emplace(*symbol, dims.contains(*symbol) ? dims.at(*symbol) : 1 + random() % 7);
    }
  }
  Tensors inputs = GraphWorkload(graph, options).inputs();
  for (const auto& [name, tensor] : inputs) {
    if (tensor.type() != DType::i32) continue;
    const bool is_indices = is_gathered_by(graph, name);
    for (std::int32_t& value : std::span(tensor.data<std::int32_t>(), tensor.size())) {
      if (!is_indices) value = static_cast<std::int32_t>(random() % 4);
      if (random() % 2 == 0) value = -1 - value;
    }
  }
  return inputs;
}

}  // namespace weft::test
