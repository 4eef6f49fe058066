#include <doctest/doctest.h>
#include <weft/error.h>

#include <ctime>
#include <map>
#include <set>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/passes/passes.h"
#include "tests/graph/passes/graphs.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

double epsilon_of(DType type) {
  return type == DType::f64 ? 1e-12 : type == DType::f32 ? 2e-5 : type == DType::f16 ? 0x1p-6 : 0x1p-3;
}

double allowance(const std::string& name, const PassOptions& options, DType type) {
  const graph::Pass& pass = graph::pass_named(name);
  const graph::Effect effect = options.fast_math ? pass.fast_math_effect : pass.effect;
  return effect == graph::Effect::none ? 0 : epsilon_of(type);
}

RandomGraphOptions options_for(int seed) {
  constexpr DType types[] = {DType::f64, DType::f32, DType::f64, DType::f16, DType::f64, DType::f32, DType::bf16};
  return {.nodes = 30, .type = types[seed % 7], .symbolic = seed % 3 == 0};
}

TEST_CASE("each pass alone keeps the results of random graphs, and often has work") {
  constexpr int graphs = 150;
  std::map<std::string, int> fired;
  for (int seed = 0; seed < graphs; ++seed) {
    CAPTURE(seed);
    const Graph graph = random_graph(seed, options_for(seed));
    const PassOptions options{.fast_math = seed % 4 == 1, .always_fold_norm_weight = seed % 5 == 1};
    for (const std::string& name : default_passes()) {
      CAPTURE(name);
      fired[name] += checked_pass(name, graph, options, allowance(name, options, options_for(seed).type)).changes > 0;
    }
  }
  for (const std::string& name : default_passes()) {
    CAPTURE(name);
    CHECK(fired[name] >= graphs / 8);
  }
}

TEST_CASE("the passes keep the results in any order") {
  std::vector<std::string> names = default_passes();
  for (int seed = 1000; seed < 1100; ++seed) {
    CAPTURE(seed);
    if (seed >= 1050) std::swap(names[seed % 7], names[seed / 7 % 7]);
    const Graph graph = random_graph(seed, options_for(seed));
    check_same_results(run_passes(graph, names), graph, epsilon_of(options_for(seed).type), seed);
  }
}

TEST_CASE("after two runs the passes change nothing") {
  for (int seed = 2000; seed < 2150; ++seed) {
    CAPTURE(seed);
    const Graph twice = run_passes(run_passes(random_graph(seed, options_for(seed))));
    for (const std::string& name : default_passes()) CHECK(run_pass(name, twice).changes == 0);
  }
}

TEST_CASE("random graphs use every op") {
  std::set<std::string> ops;
  for (int seed = 0; seed < 150; ++seed) {
    const Graph graph = random_graph(seed, options_for(seed));
    for (const Node& node : graph.parts().nodes) ops.insert(node.op);
  }
  CHECK(ops == std::set<std::string>{"constant", "add",        "sub",        "mul",       "div",         "neg",
                                     "exp",      "sqrt",       "rsqrt",      "erf",       "tanh",        "relu",
                                     "gelu",     "silu",       "max",        "eq",        "ne",          "lt",
                                     "le",       "gt",         "ge",         "select",    "cast",        "sum",
                                     "mean",     "reduce_max", "matmul",     "reshape",   "transpose",   "slice",
                                     "split",    "concat",     "gather",     "rot_pairs", "causal_mask", "softmax",
                                     "rms_norm", "layer_norm", "flash_attn", "log",       "min",         "pad",
                                     "max_pool", "argmax",     "cumsum",     "conv"});
}

TEST_CASE("an unknown pass and an untyped graph are errors") {
  CHECK_THROWS_WITH_AS(run_pass("simplfy", random_graph(1)), doctest::Contains("did you mean simplify?"), Error);
  const Graph untyped({.inputs = {{.name = "x"}}, .nodes = {{"neg", {"x"}, {"y"}, {}}}, .outputs = {"y"}});
  CHECK_THROWS_WITH_AS(run_pass("dce", untyped), doctest::Contains("needs the type and shape"), Error);
}

/// A chain, a fan of duplicates, a fan of constant expressions or a fan of norms and products on one input.
Graph large_graph(const std::string& form, int nodes) {
  if (form == "random") return random_graph(1, {.nodes = nodes});
  graph::Builder b;
  b.add_input("x", {DType::f32, {Dim("n"), 4}});
  std::vector<std::string> outputs = {"x"};
  for (int i = 0; i < nodes / 4; ++i) {
    const std::string one = b.add_scalar(1, DType::f32);
    if (form == "chain") outputs[0] = b.add("tanh", {b.add("neg", {b.add("mul", {outputs[0], one})})});
    if (form == "duplicates") outputs.push_back(b.add("exp", {b.add("neg", {b.add("add", {"x", one})})}));
    if (form == "constants") outputs.push_back(b.add("add", {"x", b.add("add", {one, b.add_scalar(i, DType::f32)})}));
    if (form == "norms") {
      const auto weight = [&](const Shape& shape) {
        const std::string name = b.new_name("w");
        b.add_param(name, Tensor::random(DType::f32, shape, i));
        return name;
      };
      const std::string normed = b.add("rms_norm", {"x", weight({4})});
      outputs.push_back(b.add("matmul", {normed, b.add("transpose", {weight({4, 4})})}));
    }
  }
  return std::move(b).finish(outputs);
}

double cpu_seconds_of_passes(const Graph& graph) {
  const std::clock_t start = std::clock();
  run_passes(graph);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

TEST_CASE("large graphs take linear time and no deep recursion") {
  for (const std::string form : {"chain", "duplicates", "constants", "norms", "random"}) {
    CAPTURE(form);
    const double small = cpu_seconds_of_passes(large_graph(form, 400));
    const double large = cpu_seconds_of_passes(large_graph(form, 10000));
    CHECK(large < 150 * small);  // Linear growth is 25, and quadratic 625.
  }
}

}  // namespace
}  // namespace weft::test
