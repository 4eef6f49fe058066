#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/error.h>

#include "dsl/kernel/compile/process.h"
#include "dsl/tools/check/guard_pages.h"

namespace weft::test {
namespace {

TEST_CASE("a guard page catches a kernel that reads one element past either end") {
  // The empty schedule is serial, so it needs no thread pool in the child process.
  const Kernel kernel = compile(Algorithm("blur"), Schedule());
  for (const Edge edge : {Edge::front, Edge::back}) {
    const Tensor row = against_guard_page(Tensor::random(DType::f32, {1, 31}, 1), edge);
    const auto run_with_extra = [&](std::int64_t extra) {
      float* first = row.data<float>() - (edge == Edge::front ? extra : 0);
      const Tensor claimed = Tensor::wrap(first, DType::f32, {1, 31 + extra}, {31 + extra, 1});
      const Tensors arguments = kernel.prepare({{"input", claimed}});
      REQUIRE(arguments.at("input").data() == first);
      return run_isolated(
          [&] {
            kernel.launch(arguments);
            return "finished";
          },
          {});
    };
    CHECK(run_with_extra(0) == "finished");
    CHECK_THROWS_WITH_AS(run_with_extra(1), doctest::Contains("Segmentation fault"), Error);
  }
}

}  // namespace
}  // namespace weft::test
