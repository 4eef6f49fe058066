#include "dsl/graph/codegen/plan.h"

#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/functional.h>

#include <algorithm>
#include <utility>

#include "apps/examples/llama_layer/llama_layer.h"
#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/fingerprint.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {
namespace {

using fusion::Plan;
using Values = std::vector<Value>;

Plan plan_of(const Model& model, const fusion::PlanOptions& options = {}, DType type = DType::f32) {
  return fusion::plan_graph(graph_of(model, type), options);
}

std::string first_reason(const Model& model) { return plan_of(model).groups.at(0).boundaries.at(0).reason; }

TEST_CASE("each case is as few kernels as it should be, with or without the passes") {
  for (const FusionCase& one : fusion_cases()) {
    CAPTURE(one.name);
    CHECK(plan_of(one.model).groups.size() == one.kernels);
    CHECK(fusion::plan_graph(run_passes(graph_of(one.model)), {}).groups.size() == one.kernels);
  }
}

TEST_CASE("without fusion each op is one kernel") {
  const fusion::PlanOptions apart{.fuse = false};
  CHECK(plan_of(fusion_case("silu_mul").model, apart).groups.size() == 2);
  CHECK(plan_of(fusion_case("add_rms_norm").model, apart).groups.size() == 2);
  CHECK(plan_of(fusion_case("siblings").model, apart).groups.size() == 3);
  CHECK(plan_of(fusion_case("matrix_by_column").model, apart).groups.size() == 1);
}

TEST_CASE("bytes are counted against the ops one by one") {
  const fusion::Group silu_mul = plan_of(fusion_case("silu_mul").model).groups.at(0);
  CHECK(silu_mul.bytes_moved == Dim(3 * 37 * 1000 * 4));
  CHECK(silu_mul.bytes_saved == Dim(2 * 37 * 1000 * 4));
  // The sum is an output, so only the reading of it is saved.
  CHECK(plan_of(fusion_case("add_rms_norm").model).groups.at(0).bytes_saved == Dim(19 * 4096 * 4));
  CHECK(plan_of(fusion_case("symbolic").model).groups.at(0).bytes_saved == Dim("96*n"));
}

TEST_CASE("each boundary has its reason") {
  CHECK(first_reason([](Inputs& in) -> Values { return {matmul(relu(in({4, 5})), in({5, 6}))}; }) ==
        "a matmul reads it many times");
  CHECK(first_reason([](Inputs& in) -> Values { return {softmax(matmul(in({4, 5}), in({5, 6})))}; }) ==
        "a reduction reads it, and a matmul's kernel holds only a tile");
  CHECK(first_reason([](Inputs& in) -> Values { return {rot_pairs(matmul(in({4, 5}), in({5, 6})))}; }) ==
        "it is read at other points, and a matmul's epilogue is pointwise");
  CHECK(first_reason([](Inputs& in) -> Values { return {exp(in({512})) * in({300, 512})}; }) ==
        "each exp would be computed 300 times");
  CHECK(first_reason(fusion_case("two_ways").model) == "its reader has a reduction over other axes");
  CHECK(first_reason([](Inputs& in) -> Values {
          const Value e = exp(in({4, 5}));
          return {e, sum(e, {1})};
        }) == "it is an output of the graph, and a kernel writes only values of one shape, each at the same point");
}

TEST_CASE("views launch no kernel") {
  CHECK(plan_of([](Inputs& in) -> Values {
          return split(slice(transpose(reshape(in({6, 8}), {2, 3, 8}), {2, 0, 1}), 0, 1, 7), 0, {2, 4});
        }).groups.empty());
  const llama::Config config;
  const Graph layer = llama::trace_layer(config, llama::random_weights(config, 1));
  for (const Graph& graph : {layer, run_passes(layer)}) {
    for (const bool fuse : {true, false}) {
      for (const fusion::Group& group : fusion::plan_graph(graph, {.fuse = fuse}).groups) {
        for (const Node& node : group.nodes) CHECK_FALSE((node.op == "reshape" || node.op == "transpose"));
      }
    }
  }
  // Two norms, three projections, two rotations, attention, and three products with their epilogues.
  CHECK(fusion::plan_graph(run_passes(layer), {}).groups.size() == 11);
}

TEST_CASE("a matmul of halves and its epilogue are one kernel on tensor cores") {
  const fusion::PlanOptions cuda{.target = Target("cuda", "sm_90a")};
  for (const char* name : {"dense_layer", "swiglu", "row_by_matrix"}) {
    CAPTURE(name);
    const Plan plan = plan_of(fusion_case(name).model, cuda, DType::bf16);
    REQUIRE(plan.groups.size() == 1);
    CHECK(plan.groups[0].kind == "tensor_core");
  }
  CHECK(plan_of(fusion_case("dense_layer").model, cuda).groups.at(0).kind == "matmul");
}

TEST_CASE("a product whose rows cannot be aligned has its guarded kernel compiled ahead") {
  const auto needs_guards = [](int k, int n) {
    const Model model = [=](Inputs& in) -> Values { return {matmul(in({49, k}), in({k, n}))}; };
    return plan_of(model, {.target = Target("cuda", "sm_90a")}, DType::bf16).groups.at(0).may_need_guards;
  };
  CHECK_FALSE(needs_guards(64, 200));
  CHECK(needs_guards(64, 196));
  CHECK(needs_guards(147, 64));
}

TEST_CASE("the peak of a softmax is spared the order of zeros") {
  for (const Dims& shape : {Dims{5, 300}, Dims{1 << 21}}) {
    const Graph graph = graph_of([&](Inputs& in) -> Values { return {softmax(in(shape))}; }, DType::f16);
    for (const fusion::Group& group : fusion::plan_graph(graph, {}).groups) {
      CHECK(definitions_text(group.algorithm->state().graph).find("bitwise_and") == std::string::npos);
    }
  }
  const Plan plan = plan_of([](Inputs& in) -> Values { return {reduce_max(in({5, 300}))}; });
  CHECK(definitions_text(plan.groups.at(0).algorithm->state().graph).find("bitwise_and") != std::string::npos);
}

TEST_CASE("long chains, and chains that would explode, are cut") {
  const Plan chain = plan_of([](Inputs& in) -> Values {
    Value x = in({16});
    for (int i = 0; i < 1000; ++i) x = x * x;
    return {x};
  });
  CHECK(chain.groups.size() == 8);
  const Plan rotations = plan_of([](Inputs& in) -> Values {
    Value x = in({16});
    for (int i = 0; i < 40; ++i) x = rot_pairs(x) + x;
    return {x};
  });
  CHECK(std::ranges::all_of(rotations.groups, [](const fusion::Group& group) { return group.nodes.size() < 12; }));
}

TEST_CASE("a row's sum over a chain of shared products is planned at once") {
  const Plan plan = plan_of([](Inputs& in) -> Values {
    Value older = in({1024, 1}), newer = in({1024, 1});
    for (int i = 0; i < 60; ++i) older = std::exchange(newer, newer * older);
    return {sum(newer * in({1024, 4096}), {1})};
  });
  CHECK(!plan.groups.empty());
}

TEST_CASE("an extent that is typically past 32 bits is scheduled at a size that a tensor can have") {
  const Plan plan = plan_of([&](Inputs& in) -> Values {
    const Value sizes = in({Dim("n"), Dim("m")});
    return {matmul(in({64, 64}), in({64, Dim("4096*n*m")})), -sizes};
  });
  CHECK(std::ranges::find(plan.groups, "matmul", &fusion::Group::kind)->schedule.find("stays in registers") !=
        std::string::npos);
}

TEST_CASE("extents that few values of their symbols suit are planned") {
  const Dim n("n"), m("m");
  for (const Dims& shape : {Dims{n, 1}, Dims{n, m}}) {
    const Graph graph = graph_of([&](Inputs& in) -> Values { return {softmax(slice(in(shape), 0, 70'000, n), 0)}; });
    const Tensors inputs = {{"x0", Tensor::random(DType::f32, {70'019, 1}, 1)}};
    check_results(graph, inputs, compile(graph).run(inputs));
  }
}

TEST_CASE("what a coordinate of 32 bits cannot count is refused") {
  const auto refusal = [](const Model& model, const char* cause) {
    CHECK_THROWS_WITH_AS(plan_of(model), doctest::Contains(cause), Error);
  };
  refusal([](Inputs& in) -> Values { return {-in({2, 65536, 32768})}; }, "x0 is f32[2, 65536, 32768], and both");
  refusal([](Inputs& in) -> Values { return {functional::argmax(in({65536, 32768}))}; },
          "argmax takes fewer than 2^31");
  refusal([](Inputs& in) -> Values { return {-reshape(transpose(in({65536, 32769})), {65536, 32769})}; },
          "must regroup fewer than 2^31");
}

TEST_CASE("kernels that differ only in a constant share their code") {
  const Model apart = [](Inputs& in) -> Values {
    return {tanh(in({5, 37}) * 0.5 + 1), tanh(in({5, 37}) * 3 + 1), tanh(in({5, 37}) * -0.7 + 1)};
  };
  std::set<std::string> names, kernels;
  for (const fusion::Group& group : plan_of(apart).groups) {
    names.insert(group.name);
    kernels.insert(group.kernel());
  }
  CHECK(names.size() == 3);
  CHECK(kernels.size() == 1);
  check_graphs({{"apart", graph_of(apart)}, {"in 16 bits", graph_of(apart, DType::bf16)}}, {});
}

TEST_CASE("a cheap map of an input is computed in each kernel that reads it") {
  const Plan plan = plan_of([](Inputs& in) -> Values {
    const Value x = in({300, 400}), square = x * x;
    return {sum(square, {0}), sum(square, {1})};
  });
  REQUIRE(plan.groups.size() == 2);
  for (const fusion::Group& group : plan.groups) CHECK(group.nodes.size() == 2);
}

TEST_CASE("a reshape of a product's rows does not keep its epilogue from it") {
  const Graph graph = graph_of([](Inputs& in) -> Values {
    const Value x = in({6, 5}), rows = reshape(matmul(x, in({5, 7})), {2, 3, 7});
    return {tanh(rows + in({1, 7})) * rows};
  });
  CHECK(fusion::plan_graph(graph, {}).groups.size() == 2);
  CHECK(fusion::plan_graph(run_pass("sink_reshapes", graph).graph, {}).groups.size() == 1);
  check_graphs({{"sunk", graph}}, {});
}

TEST_CASE("a product with a row has no limit that its operands keep") {
  CHECK(plan_of([](Inputs& in) -> Values { return {matmul(in({128, 1, 4096}), in({4096, 4096}))}; }).groups.size() ==
        1);
  CHECK(plan_of([](Inputs& in) -> Values {
          return {matmul(in({1, 1, 1, 1, 1, 1, 1, 1 << 20}), in({1 << 20, 1}))};
        }).groups.size() == 1);
}

}  // namespace
}  // namespace weft::test
