#include <doctest/doctest.h>
#include <weft/compile.h>

#include "dsl/tools/check/guard_pages.h"
#include "tests/support/child_process.h"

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
      return in_child_process([&] {
        kernel.launch(arguments);
        return "finished";
      });
    };
    CHECK(run_with_extra(0) == "finished");
    CHECK(run_with_extra(1) == "Segmentation fault");
  }
}

}  // namespace
}  // namespace weft::test
