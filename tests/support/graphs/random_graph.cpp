#include "tests/support/graphs/random_graph.h"

#include <algorithm>
#include <random>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/index_uses.h"
#include "tests/support/graphs/draft.h"

namespace weft::test {
namespace {

/// The integers from -limit up to, but not including, limit suit every user of an input.
std::int64_t integer_limit(const Graph& graph, const std::string& input, const DimValues& dims) {
  std::optional<std::int64_t> limit;
  for (const Node* user : graph::users_of(graph, input)) {
    const std::optional<graph::IndexUse> use = graph::index_use_of(graph, *user);
    if (!use || use->indices != input || use->rows != 0) continue;
    limit = std::min(limit.value_or(INT32_MAX), use->data.shape[use->axis].evaluate(dims));
  }
  return limit.value_or(4);
}

}  // namespace

Graph random_graph(std::uint64_t seed, const RandomGraphOptions& options) {
  Draft draft(seed, options);
  while (draft.node_count() < options.nodes) draft.one_in(4) ? add_random_pattern(draft) : add_random_op(draft);
  return std::move(draft).finish();
}

Tensors random_inputs(const Graph& graph, std::uint64_t seed, const DimValues& dims) {
  std::mt19937_64 random(seed);
  DimValues values = dims;
  for (const GraphInput& input : graph.parts().inputs) {
    for (const Dim& dim : *input.shape) {
      for (const auto& [symbols, coefficient] : dim.terms()) {
        for (const std::string& symbol : symbols) values.try_emplace(symbol, 1 + random() % 7);
      }
    }
  }
  Tensors inputs;
  for (const GraphInput& input : graph.parts().inputs) {
    const Tensor tensor = Tensor::random(*input.type, evaluate(*input.shape, values), random());
    if (tensor.type() == DType::i32) {
      const std::int64_t limit = integer_limit(graph, input.name, values);
      std::generate_n(tensor.data<std::int32_t>(), tensor.size(),
                      [&] { return static_cast<std::int64_t>(random() % (2 * limit)) - limit; });
    }
    inputs[input.name] = tensor;
  }
  return inputs;
}

}  // namespace weft::test
