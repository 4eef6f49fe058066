#include <weft/graph.h>
#include <weft/tensor_io.h>

#include <algorithm>
#include <optional>

#include "tests/fuzz/fuzz.h"

namespace weft::fuzz {
namespace {

constexpr double max_elements = 512;

void write_parameters() {
  const Tensor gain = Tensor::random(DType::f32, {4}, 1);
  write_tensors({{folder() / "gain.npy", "", gain},
                 {folder() / "w.safetensors", "gain", gain},
                 {folder() / "w.safetensors", "w", Tensor::random(DType::f32, {4, 4}, 2)}});
}

bool is_small(const Shape& shape) {
  double elements = 1;
  for (const std::int64_t extent : shape) elements *= std::max(1.0, static_cast<double>(extent));
  return elements <= max_elements;
}

/// Runs a graph whose values are all small, on inputs that fit it.
void interpret_if_small(const Graph& graph) {
  DimValues dims;
  for (const GraphInput& input : graph.parts().inputs) {
    for (const Dim& dim : input.shape.value_or(Dims())) {
      if (const auto symbol = dim.symbol()) dims[*symbol] = 3;
    }
  }
  Tensors inputs;
  for (const GraphInput& input : graph.parts().inputs) {
    const Shape shape = evaluate(input.shape.value_or(Dims{3, 4}), dims);
    if (!is_small(shape)) return;
    inputs[input.name] = Tensor::random(input.type.value_or(DType::f32), shape, inputs.size());
  }
  const Graph typed = graph.typed_for(inputs);
  for (const Node& node : typed.parts().nodes) {
    for (const std::string& value : node.outputs) {
      if (!is_small(evaluate(typed.type_of(value).shape, dims))) return;
    }
  }
  for (const auto& [name, output] : interpret(typed, inputs)) {
    require(output.shape() == evaluate(typed.type_of(name).shape, dims), name + " has the shape that was inferred");
  }
}

}  // namespace

void try_input(const std::string& input) {
  [[maybe_unused]] static const bool written = (write_parameters(), true);
  std::optional<Graph> graph;
  if (may_leave_folder(input) || !accepts([&] { graph = read_graph(put("graph.json", input)); })) return;

  const std::filesystem::path path = folder() / "written.json";
  if (accepts([&] { write_graph(path, *graph); })) {
    const Graph again = read_graph(path);
    require(again.key() == graph->key() && to_string(again) == to_string(*graph),
            "this survives being written:\n" + to_string(*graph));
    std::filesystem::remove(path);
  }
  accepts([&] { interpret_if_small(*graph); });
}

}  // namespace weft::fuzz
