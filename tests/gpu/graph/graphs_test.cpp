#include <doctest/doctest.h>

#include "apps/examples/llama_layer/llama_layer.h"
#include "runtime/cuda/graph.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

using Values = std::vector<Value>;

GraphOptions on_gpu(bool fast_math = false) { return {.target = Target("cuda"), .fast_math = fast_math}; }

Graph llama_layer(DType type) {
  const llama::Config config{.type = type};
  return llama::trace_layer(config, llama::random_weights(config, 1));
}

TEST_CASE("every case agrees with the interpreter in f32") { check_cases(DType::f32, on_gpu()); }

TEST_CASE("and in bf16 with fast math") { check_cases(DType::bf16, on_gpu(true)); }

TEST_CASE("random graphs and the Llama layer agree with the interpreter") {
  check_random_graphs(0, 12, {DType::f32, DType::f16, DType::f64, DType::bf16}, on_gpu());
  check_graphs({{"the layer", llama_layer(DType::f16)}}, on_gpu());
}

TEST_CASE("a matmul and its epilogue run on tensor cores" * doctest::test_suite("tensor_cores")) {
  check_cases(DType::f16, on_gpu(), {"dense_layer", "swiglu", "gathered_bias", "row_by_matrix"});
}

TEST_CASE("and so do a decoding and a loss" * doctest::test_suite("tensor_cores")) {
  check_cases(DType::bf16, on_gpu(), {"decoded", "loss"});
}

TEST_CASE("and so does attention" * doctest::test_suite("tensor_cores")) {
  check_cases(DType::bf16, on_gpu(), {"attention", "one_query"});
}

TEST_CASE("a captured Program replays on new data, whatever runs in between") {
  const Graph graph = llama_layer(DType::f16);
  const Program program = compile(graph, on_gpu());
  const Tensors captured = program.prepare(random_inputs(graph, 1));
  cuda::GraphTimer replay([&](Stream stream) { program.launch(captured, stream); }, /*repeats=*/2);
  const Tensors inputs = random_inputs(graph, 2), others = random_inputs(graph, 3);
  captured.at("x").copy_from(inputs.at("x"));
  check_results(graph, others, program.run(others));
  replay.seconds();
  check_results(graph, inputs, {{"y", captured.at("y")}});
}

TEST_CASE("ops run one by one around a user's op that has no code for the GPU") {
  register_op("reversed", {.infer = [](const auto& inputs, const auto&) { return inputs; },
                           .run =
                               [](const auto& inputs, const auto& outputs, const auto&) {
                                 const std::int64_t size = inputs[0].size();
                                 for (std::int64_t i = 0; i < size; ++i)
                                   outputs[0].set({i}, inputs[0].get({size - 1 - i}));
                               }});
  const Graph graph = graph_of([](Inputs& in) -> Values {
    const Value x = in({3, 40});
    return {exp(weft::apply("reversed", {sum(relu(x), {0})})[0] * 0.1), transpose(x), slice(tanh(x), 1, 3, 9)};
  });
  GraphOptions options = on_gpu();
  options.enable_fusion = false;
  check_graphs({{"a user's op", graph}}, options);
}

}  // namespace
}  // namespace weft::test
