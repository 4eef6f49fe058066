#include "tests/support/fusion/large_grids.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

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

void check_large_tensors(const Target& target) {
  constexpr std::int64_t rows = 65'539, columns = 32'776;
  const Tensor x(DType::u8, {rows, columns});
  std::vector<std::int64_t> row_sums(rows), column_sums(columns);
  auto* const elements = x.data<std::uint8_t>();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const auto value = static_cast<std::uint8_t>((row * 7 + column * 13 + (row >> 9)) & 127);
      row_sums[row] += elements[row * columns + column] = value;
      column_sums[column] += value;
    }
  }
  const Graph graph = graph_of([&](Inputs& input) {
    const Value given = input({rows, columns}, DType::u8), wide = cast(given, DType::i64);
    return std::vector{given + given, sum(wide, {1}), sum(wide, {0}), mean(cast(given, DType::f64))};
  });
  Tensors results = compile(graph, {.target = target}).run({{"x0", x}});
  for (auto& [name, result] : results) result = result.to(Device::cpu);
  const auto* const doubled = results.at("y0").data<std::uint8_t>();
  CHECK(std::equal(elements, elements + x.size(), doubled, [](int a, int b) { return 2 * a == b; }));
  CHECK(std::equal(row_sums.begin(), row_sums.end(), results.at("y1").data<std::int64_t>()));
  CHECK(std::equal(column_sums.begin(), column_sums.end(), results.at("y2").data<std::int64_t>()));
  const auto total = static_cast<double>(std::accumulate(row_sums.begin(), row_sums.end(), std::int64_t{0}));
  CHECK(results.at("y3").get({}) == doctest::Approx(total / static_cast<double>(x.size())).epsilon(1e-12));
}

}  // namespace weft::test
