#include "tests/support/fusion/accuracy.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/ir/builder.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/partition/primitives.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/nearly_constant.h"

namespace weft::test {
namespace {

using doctest::test_suite;

TEST_CASE("long sums do not drift" * test_suite("cpu")) {
  check_long_reductions({});
  check_long_products({});
}

TEST_CASE("nor do they on OpenCL, which has no f64" * test_suite("opencl")) {
  check_long_reductions({.target = Target("opencl")});
}

TEST_CASE("a mean that centres its terms is exact" * test_suite("cpu")) { check_centring({}); }

TEST_CASE("and so it is on OpenCL" * test_suite("opencl")) { check_centring({.target = Target("opencl")}); }

TEST_CASE("sums stay accurate with fast math, and op by op" * test_suite("full")) {
  for (const char* target : {"cpu", "opencl"}) {
    CAPTURE(target);
    for (const bool fast : {true, false}) {
      const GraphOptions options{.target = Target(target), .enable_fusion = fast, .fast_math = fast};
      check_long_reductions(options);
      check_long_products(options);
      check_centring(options);
    }
  }
}

TEST_CASE("sums in f64 are compensated too, in kernels and in the interpreter" * test_suite("cpu")) {
  constexpr std::int64_t count = 100'003;
  const double term = 1e15 / 3;
  const Tensor x(DType::f64, {2, count});
  std::fill_n(x.data<double>(), x.size(), term);
  const Graph graph = graph_of(
      [](Inputs& in) -> std::vector<Value> {
        const Value rows = in({2, count});
        return {sum(rows, {1}), matmul(rows, transpose(rows)), layer_norm(rows)};
      },
      DType::f64);
  for (const Tensors& results : {compile(graph, {}).run({{"x0", x}}), interpret(graph, {{"x0", x}})}) {
    CHECK(std::abs(results.at("y0").get({1}) / (term * count) - 1) < 0x1p-48);
    CHECK(std::abs(results.at("y1").get({1, 0}) / (term * term * count) - 1) < 0x1p-45);
    CHECK(results.at("y2").get({1, 77}) == 0);
  }
}

TEST_CASE("a very long k goes to tensor cores in parts") {
  const fusion::PlanOptions options{.target = Target("cuda", "sm_90a")};
  for (const std::int64_t k : {1 << 17, (1 << 17) + 1, 150'008}) {
    CAPTURE(k);
    const Graph graph = graph_of(
        [=](Inputs& in) -> std::vector<Value> {
          const Value a = in({2, 2, k}), b = in({k, 3});
          return {matmul(a, b, DType::f32)};
        },
        DType::bf16);
    const std::vector<fusion::Group> groups = fusion::plan_graph(graph, options).groups;
    const auto is_in_parts = [](const fusion::Group& group) {
      return group.kind == "tensor_core" && group.schedule.find("bf16[2, 4, 2, 32768]") != std::string::npos;
    };
    CHECK(std::ranges::count_if(groups, is_in_parts) == 1);
    const Tensors inputs = {{"x0", Tensor::random(DType::bf16, {2, 2, k}, 1)},
                            {"x1", Tensor::random(DType::bf16, {k, 3}, 2)}};
    const Tensor actual = interpret(fusion::lower_to_primitives(graph, options).graph, inputs).at("y0");
    CHECK_FALSE(compare_tensors(actual, interpret(graph, inputs).at("y0"), 0x1p-20).mismatch);
  }
}

TEST_CASE("attention in f16, once written out, keeps the shares of very many keys") {
  constexpr std::int64_t keys = 700'001;
  const Graph graph = graph_of(
      [](Inputs& in) -> std::vector<Value> {
        const Value q = in({1, 1}), k = in({keys, 1});
        return {flash_attn(q, k, k)};
      },
      DType::f16);
  graph::Builder builder(graph);
  graph::op_of(graph.parts().nodes[0]).as<graph::Composite>()->expand(builder, graph.parts().nodes[0]);
  const Graph written_out = std::move(builder).finish(graph.parts().outputs);
  const Tensor column = nearly_constant({keys, 1}, 1).to(DType::f16);
  const Tensors inputs = {{"x0", column.slice(0, 0, 1)}, {"x1", column}};
  CHECK(std::abs(interpret(written_out, inputs).at("y0").get({0, 0}) - 0.7) < 0x1p-10);
}

}  // namespace
}  // namespace weft::test
