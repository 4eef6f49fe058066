#include <doctest/doctest.h>
#include <weft/error.h>

#include <map>

#include "dsl/graph/ir/builder.h"
#include "dsl/graph/passes/passes.h"
#include "tests/graph/passes/graphs.h"
#include "tests/support/graphs/random_graph.h"

namespace weft::test {
namespace {

using graph::Phase;

const Target cuda("x86-64-linux-cuda", "sm_90a");

TEST_CASE("each lowering pass in turn keeps the results of random graphs") {
  std::map<std::string, int> changes;
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Graph graph = random_graph(seed, {.nodes = 30, .type = DType::f64, .symbolic = seed % 3 == 0});
    for (const std::string& name : graph::passes_in(Phase::lowering)) {
      CAPTURE(name);
      const double epsilon = graph::pass_named(name).effect == graph::Effect::none ? 0 : 1e-12;
      const PassResult result = checked_pass(name, graph, {}, epsilon, seed % 2 == 0 ? Target() : cuda);
      changes[name] += result.changes;
      graph = result.graph;
    }
  }
  for (const char* name : {"order_nodes", "expand_composites", "lower_matvecs"}) CHECK_MESSAGE(changes[name] > 0, name);
}

TEST_CASE("projections are joined where the target copies the weights anyway, and read in place") {
  graph::Builder b;
  b.add_input("x", {DType::f32, {3, 5}});
  std::vector<std::string> outputs;
  for (const std::int64_t columns : {8, 24}) {
    const std::string weight = b.new_name("w");
    b.add_param(weight, Tensor::random(DType::f32, {5, columns}, columns));
    outputs.push_back(b.add("transpose", {b.add("matmul", {"x", weight})}));
  }
  const Graph graph = std::move(b).finish(outputs);
  CHECK(run_pass("join_projections", graph).changes == 0);
  const Graph joined = checked_pass("join_projections", graph, {}, 0, cuda).graph;
  CHECK(count_of(joined, "matmul") == 1);
  CHECK(checked_pass("expose_weights", joined, {}, 0).changes == 1);
}

TEST_CASE("a wide concat becomes a tree, and a long sum takes two steps") {
  graph::Builder b;
  b.add_input("x", {DType::i64, {3}});
  b.add_input("narrow", {DType::i32, {2}});
  b.add_input("long", {DType::f32, {1 << 20}});
  std::vector<std::string> operands(37, "x");
  operands[20] = "narrow";
  const std::vector<std::string> outputs = {b.add("concat", operands, {{"axis", std::int64_t{0}}}),
                                            b.add("sum", {"long"}, {{"axes", Dims{0}}})};
  const Graph graph = std::move(b).finish(outputs);
  CHECK(count_of(checked_pass("legalize_concats", graph, {}, 0).graph, "concat") == 4);
  CHECK(count_of(checked_pass("split_reductions", graph, {}, 2e-5).graph, "sum") == 2);
}

TEST_CASE("a pass can be disabled unless kernels need it") {
  CHECK(graph::passes_in(Phase::fusion, {"join_projections"}) ==
        std::vector<std::string>{"sink_reshapes", "move_channels_last"});
  CHECK_THROWS_WITH_AS(graph::passes_in(Phase::portable, {"lower_matvecs"}), doctest::Contains("cannot disable"),
                       Error);
  CHECK_THROWS_WITH_AS(graph::passes_in(Phase::portable, {"split_product"}), doctest::Contains("split_products"),
                       Error);
}

}  // namespace
}  // namespace weft::test
