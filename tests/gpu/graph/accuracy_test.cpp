#include "tests/support/fusion/accuracy.h"

#include <doctest/doctest.h>

#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"
#include "tests/support/nearly_constant.h"

namespace weft::test {
namespace {

TEST_CASE("long sums do not drift on CUDA, and a mean that centres its terms is exact") {
  for (const bool fast_math : {false, true}) {
    CAPTURE(fast_math);
    const GraphOptions options{.target = Target("cuda"), .fast_math = fast_math};
    check_long_reductions(options);
    check_long_products(options);
    check_centring(options);
  }
}

TEST_CASE("nor does a very long k on tensor cores") {
  constexpr std::int64_t k = 4'000'008;
  for (const std::int64_t rows : {1, 8}) {
    CAPTURE(rows);
    const Graph graph = graph_of(
        [=](Inputs& in) -> std::vector<Value> {
          const Value a = in({rows, k}), b = in({k, 8});
          return {matmul(a, b, DType::f32)};
        },
        DType::bf16);
    const Tensors inputs = {{"x0", nearly_constant({rows, k}, 1).to(DType::bf16)},
                            {"x1", nearly_constant({k, 8}, 2).to(DType::bf16)}};
    const Tensor actual = compile(graph, {.target = Target("cuda")}).run(inputs).at("y0").to(Device::cpu);
    CHECK_FALSE(compare_tensors(actual, interpret(graph, inputs).at("y0"), 0x1p-13).mismatch);
  }
}

}  // namespace
}  // namespace weft::test
