// Attributes and constants at the ends of their ranges.

#include <weft/functional.h>
#include <weft/passes.h>

#include "tests/graph/ir/helpers.h"

namespace weft::test {
namespace {

using functional::max_pool;
using functional::pad;

TEST_CASE("padding and windows that kernels could not index are refused") {
  const Value x = Tensor::random(DType::f32, {4, 4}, 1);
  constexpr std::int64_t far = std::int64_t{1} << 32;
  CHECK_ERROR(pad(x, {far}, {-far}), "an amount of padding");
  CHECK_ERROR(max_pool(x, {.kernel = {1 << 20, 1 << 20}, .padding = {1 << 19}}), "has more than");
}

TEST_CASE("the interpreter does not walk through a window's padding") {
  const Value x = make_tensor(DType::f32, {4}, {1, 7, 3, 2});
  const Value pooled = max_pool(x, {.kernel = {1 << 29}, .padding = {(1 << 29) + 2}, .dilation = {2}});
  CHECK(values_of(pooled.tensor()) == Values{3});
}

TEST_CASE("passes take empty constants") {
  Tracer tracer;
  const Tensor nothing(DType::i32, {2, 0});
  const Value x = tracer.input("x", type_of(nothing)), param = tracer.param("p", nothing);
  const Graph graph = run_passes(tracer.finish({{"y", (x + nothing) * param}, {"sums", sum(param, {1})}}));
  const Tensors outputs = interpret(graph, {{"x", nothing}});
  CHECK(describe(outputs.at("y")) == "i32[2, 0]");
  CHECK(values_of(outputs.at("sums")) == Values{0, 0});
}

TEST_CASE("constant_fold leaves a pool that would take the interpreter long") {
  const auto changes = [](std::int64_t size) {
    Tracer tracer;
    const Value image = tracer.param("image", Tensor::random(DType::f32, {2 * size, 2 * size}, 1));
    const Graph graph = tracer.finish({{"y", max_pool(image, {.kernel = {size, size}, .stride = {1}})}});
    return run_pass("constant_fold", graph).changes;
  };
  CHECK(changes(4) == 1);
  CHECK(changes(100) == 0);
}

}  // namespace
}  // namespace weft::test
