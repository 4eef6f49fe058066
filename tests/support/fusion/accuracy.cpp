#include "tests/support/fusion/accuracy.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/nearly_constant.h"

namespace weft::test {
namespace {

using Values = std::vector<Value>;

void check_near(const Tensor& actual, const Tensor& expected, double epsilon) {
  const auto mismatch = compare_tensors(actual.to(Device::cpu), expected, epsilon).mismatch;
  const Mismatch shown = mismatch.value_or(Mismatch());
  CHECK_MESSAGE(!mismatch, fmt::format("{} for {}", shown.actual, shown.expected));
}

/// The interpreter sums in f64. `length` is the value of the symbol n, and of any integer input.
void check_model(const std::string& name, const Model& model, const GraphOptions& options, std::int64_t length = 0) {
  CAPTURE(name);
  const Graph graph = graph_of(model);
  Tensors inputs;
  for (const GraphInput& input : graph.parts().inputs) {
    const Shape shape = evaluate(*input.shape, {{"n", length}});
    inputs[input.name] = is_float(*input.type) ? nearly_constant(shape, inputs.size())
                                               : nearly_constant(shape, 0, length, 0).to(*input.type);
  }
  check_near(compile(graph, options).run(inputs).at("y0"), interpret(graph, inputs).at("y0"), 0x1p-17);
}

}  // namespace

void check_long_reductions(const GraphOptions& options) {
  const Dim n("n");
  check_model("columns", [](Inputs& in) -> Values { return {mean(in({30'011, 3}), {0})}; }, options);
  check_model("symbolic rows", [=](Inputs& in) -> Values { return {sum(in({2, n}), {1})}; }, options, 700'001);
  check_model("several axes", [](Inputs& in) -> Values { return {sum(in({10'007, 2, 20}), {0, 2})}; }, options);
  check_model("in two kernels", [](Inputs& in) -> Values { return {mean(in({1 << 21}))}; }, options);
  check_model("by a vector", [](Inputs& in) -> Values { return {matmul(in({20'011}), in({20'011, 5}))}; }, options);
}

void check_long_products(const GraphOptions& options) {
  const Dim n("n");
  check_model("narrow", [](Inputs& in) -> Values { return {matmul(in({2, 2, 20'011}), in({20'011, 3}))}; }, options);
  check_model("tiled", [=](Inputs& in) -> Values { return {matmul(in({65, n}), in({n, 67}))}; }, options, 9001);
  for (const int queries : {1, 5}) {
    const auto attention = [=](Inputs& in) -> Values { return {flash_attn(in({queries, 4}), in({n, 4}), in({n, 8}))}; };
    check_model(fmt::format("{} queries", queries), attention, options, 20'011);
  }
  const auto over_cache = [](Inputs& in) -> Values {
    return {flash_attn(in({1, 16}), in({20'011, 16}), in({20'011, 16}), in({}, DType::i32))};
  };
  for (const int position : {100, 19'000}) check_model("over a cache", over_cache, options, position);
}

void check_centring(const GraphOptions& options) {
  for (const std::int64_t width : {13, 576, 1001}) {
    CAPTURE(width);
    const Graph graph = graph_of([=](Inputs& in) -> Values {
      const Value x = in({3, width}), centred = x - mean(x, {1}, true);
      return {layer_norm(x), mean(centred * centred, {1})};
    });
    const Program program = compile(graph, options);
    for (const double value : {12345.678, -0.1, 3e30}) {
      CAPTURE(value);
      for (const auto& [name, result] : program.run({{"x0", nearly_constant({3, width}, 1, value, 0)}})) {
        check_near(result, nearly_constant(result.shape(), 1, 0, 0), 0x1p-20);
      }
    }
    // Near 10,000 an f32 mean is good to 2⁻¹¹.
    const Tensors shifted = {{"x0", nearly_constant({3, width}, 1, 10'000, 1)}};
    for (const auto& [name, result] : program.run(shifted)) {
      check_near(result, interpret(graph, shifted).at(name), 0x1p-10);
    }
    const Tensors outliers = {{"x0", nearly_constant({3, width}, 1, 0, 1)}};
    for (const std::int64_t row : {0, 1, 2}) outliers.at("x0").set({row, row * (width - 1) / 2}, 1e6);
    check_near(program.run(outliers).at("y0"), interpret(graph, outliers).at("y0"), 0x1p-20);
  }
}

}  // namespace weft::test
