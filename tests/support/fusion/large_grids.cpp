#include "tests/support/fusion/large_grids.h"

#include "tests/support/fusion/cases.h"

namespace weft::test {

void check_large_grids(const Target& target) {
  const Dim batch("batch"), heads("heads"), rows("rows");
  const auto check = [&](const Model& model, const Tensors& inputs) {
    const Graph graph = graph_of(model);
    check_results(graph, inputs, compile(graph, {.target = target}).run(inputs));
  };
  const Tensor x = Tensor::random(DType::f32, {65537, 2, 2, 3}, 1), y = Tensor::random(DType::f32, {65537, 2, 3, 2}, 2);
  check([&](Inputs& input) { return std::vector{softmax(input({batch, heads, rows, 3}), -1)}; }, {{"x0", x}});
  check(
      [&](Inputs& input) {
        const Value left = input({batch, heads, rows, 3});
        return std::vector{matmul(left, input({batch, heads, 3, 2}))};
      },
      {{"x0", x}, {"x1", y}});
}

}  // namespace weft::test
