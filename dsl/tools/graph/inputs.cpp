#include "dsl/tools/graph/inputs.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include "dsl/graph/ir/elements.h"
#include "dsl/graph/ir/index_uses.h"
#include "dsl/graph/ir/node.h"
#include "runtime/kernel/binding.h"
#include "runtime/tensor/element.h"

namespace weft {
namespace {

/// Brings the inputs that are indices or positions into range. Integers from which some are computed become zeros.
void fit_indices(const Graph& graph, const DimValues& dims, const Tensors& inputs) {
  std::set<std::string> sources;
  for (const Node& node : std::views::reverse(graph.parts().nodes)) {
    if (std::ranges::any_of(node.outputs, [&](const std::string& output) { return sources.contains(output); })) {
      sources.insert(node.inputs.begin(), node.inputs.end());
    }
    const std::optional<graph::IndexUse> use = graph::index_use_of(graph, node);
    if (!use) continue;
    const std::string& source = graph::viewed_value(graph, use->indices);
    if (!inputs.contains(source)) {
      sources.insert(source);
      continue;
    }
    const std::int64_t rows = std::max<std::int64_t>(1, use->rows.evaluate(dims));
    const std::int64_t places = std::max<std::int64_t>(1, use->data.shape[use->axis].evaluate(dims) - rows + 1);
    std::vector<graph::Whole> indices = graph::load_wholes(inputs.at(source));
    for (graph::Whole& index : indices) index = (index < 0 ? -1 - index : index) % places;
    graph::store_elements(indices, inputs.at(source));
  }
  for (const auto& [name, tensor] : inputs) {
    if (sources.contains(name) && is_integer(tensor.type())) std::memset(tensor.data(), 0, tensor.bytes());
  }
}

}  // namespace

Tensors shapes_of_inputs(const Graph& graph, const DimValues& dims) {
  Tensors shapes;
  for (const GraphInput& input : graph.parts().inputs) {
    shapes[input.name] = shape_only(*input.type, evaluate(*input.shape, dims));
  }
  return shapes;
}

Tensors valid_random_inputs(const Graph& graph, const DimValues& dims, std::uint64_t seed) {
  Tensors inputs = shapes_of_inputs(graph, dims);
  // Each seed has a range of its own, so that no two inputs of any two seeds are alike.
  std::uint64_t next = (seed - 1) * inputs.size();
  for (auto& [name, tensor] : inputs) tensor = Tensor::random(tensor.type(), tensor.shape(), ++next);
  fit_indices(graph, dims, inputs);
  return inputs;
}

Tensor as_declared(const Tensor& stored, DType declared, const std::string& path) {
  try {
    return stored.type() == DType::i64 && declared == DType::i32 ? graph::exactly_as(stored, declared) : stored;
  } catch (const Error&) {
    graph::rethrow_at(path);
  }
}

}  // namespace weft
