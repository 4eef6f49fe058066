// A user's op may take the name of a built-in one. Here every one of those names is taken.

#include "dsl/graph/ops/registry.h"

#include <doctest/doctest.h>
#include <weft/error.h>

#include "tests/support/fusion/cases.h"
#include "tests/support/graphs/random_graph.h"
#include "tests/support/scratch_folder.h"

namespace weft::test {
namespace {

using Values = std::vector<Value>;

/// The op `name` of one input, written as a user would.
Graph named(const std::string& name) {
  return Graph({.inputs = {{"x", DType::f32, Dims{1}}}, .nodes = {{name, {"x"}, {"y"}}}, .outputs = {"y"}});
}

double result_for_four(const Graph& graph) {
  const Tensor x(DType::f32, {1});
  x.set({0}, 4);
  return interpret(graph, {{"x", x}}).at("y").get({0});
}

/// Each case as the planner gets it, after the passes.
std::vector<std::string> keys_of_cases() {
  std::vector<std::string> keys;
  for (const FusionCase& one : fusion_cases()) keys.push_back(run_passes(graph_of(one.model)).key());
  return keys;
}

struct Earlier {
  Graph root = named("sqrt");
  Graph untyped = Graph({.inputs = {{"x"}}, .nodes = {{"sqrt", {"x"}, {"y"}}}, .outputs = {"y"}});
  std::vector<std::string> keys = keys_of_cases();
};

/// The first call makes some graphs, and then registers an op that adds 1 under each built-in name and one alias.
const Earlier& take_all_names() {
  static const Earlier earlier = [] {
    const Earlier made;
    const CustomOp increment = {
        [](const auto& inputs, const auto&) { return inputs; },
        [](const auto& inputs, const auto& outputs, const auto&) { outputs[0].copy_from((inputs[0] + 1.0).tensor()); }};
    for (const std::string& name : graph::builtin_op_names()) register_op(name, increment);
    register_op("negative", increment);
    return made;
  }();
  return earlier;
}

TEST_CASE("a registration takes over a built-in op's name, or its alias") {
  take_all_names();
  for (const std::string& name : graph::builtin_op_names()) CHECK_MESSAGE(result_for_four(named(name)) == 5, name);
  CHECK(result_for_four(named("negative")) == 5);
  CHECK(result_for_four(named("weft::neg")) == -4);
  CHECK(result_for_four(named("permute")) == 4);
}

TEST_CASE("a graph that was made before a registration keeps its meaning and its key") {
  const Earlier& earlier = take_all_names();
  CHECK(result_for_four(earlier.root) == 2);
  CHECK(result_for_four(earlier.untyped) == 2);
  CHECK(result_for_four(Graph(earlier.root.parts())) == 2);
  CHECK(earlier.root.key() == named("weft::sqrt").key());
  CHECK(earlier.root.key() != named("sqrt").key());

  GraphParts renamed = earlier.root.parts();
  renamed.nodes[0].op = "exp";
  CHECK(result_for_four(Graph(renamed)) == 5);
}

TEST_CASE("tracing functions, passes and the planner keep the built-in ops") {
  const Earlier& earlier = take_all_names();
  const std::vector<std::string> keys = keys_of_cases();
  for (std::size_t i = 0; i < keys.size(); ++i) CHECK_MESSAGE(keys[i] == earlier.keys[i], fusion_cases()[i].name);
  check_cases(DType::f16, {}, {"long_rows"});
}

TEST_CASE("a user's op and the built-in one of its name stay apart in passes, kernels and files") {
  take_all_names();
  const Graph graph = graph_of([](Inputs& in) -> Values {
    const Value x = in({3, 5});
    return {-weft::apply("neg", {x})[0], weft::apply("neg", {-x})[0] * Tensor::random(DType::f32, {5}, 1), x};
  });
  const Tensors inputs = random_inputs(graph, 1);
  const Tensors results = compile(graph).run(inputs);
  check_results(graph, inputs, results);
  CHECK(results.at("y0").get({2, 4}) == doctest::Approx(-1 - inputs.at("x0").get({2, 4})));

  const ScratchFolder folder;
  write_graph(folder / "graph.json", graph);
  CHECK(read_graph(folder / "graph.json").key() == graph.key());
}

}  // namespace
}  // namespace weft::test
