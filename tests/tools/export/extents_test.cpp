#include <doctest/doctest.h>
#include <weft/compile.h>
#include <weft/describe.h>

#include <algorithm>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/kernel/argument_shapes.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

Shapes shapes_at(const Algorithm& algorithm, const Size& size) {
  Shapes shapes = input_shapes(algorithm, size);
  shapes.merge(infer_output_shapes(signature(algorithm), shapes, {}, {}));
  return shapes;
}

TEST_CASE("an output's extent follows constraints or indexing, and else for random inputs its estimate") {
  const Algorithm algorithm = plain_algorithm("extents");
  CHECK(shapes_at(algorithm, {45, 30}) == Shapes{{"input", {30, 45}},
                                                 {"taps", {5}},
                                                 {"transposed", {45, 30}},
                                                 {"doubled", {60, 90}},
                                                 {"inset", {30, 43}},
                                                 {"filtered", {30, 41}},
                                                 {"running", {30, 45}},
                                                 {"scaled", {30, 40}},
                                                 {"rounded", {30, 40}},
                                                 {"constrained", {2, 31}},
                                                 {"alike", {60}},
                                                 {"fixed", {17}}});
  const Shapes estimated = shapes_at(algorithm, {});
  CHECK(estimated.at("input") == Shape{60, 100});
  CHECK(estimated.at("inset") == Shape{60, 98});
  CHECK(estimated.at("scaled") == Shape{60, 40});

  for (const Argument& output : signature(algorithm)) {
    CHECK(needs_size(output) == (output.name == "scaled" || output.name == "alike" || output.name == "fixed"));
  }

  const Tensors inputs = random_inputs(algorithm, {45, 30});
  const Tensors outputs = compile_reference(algorithm).run(inputs);
  const auto input = [&](int x, int y) { return inputs.at("input").data<std::uint32_t>()[y * 45 + x]; };
  CHECK(outputs.at("doubled").data<std::uint32_t>()[60 * 90 - 1] == input(44, 29));
  CHECK(outputs.at("inset").data<std::uint32_t>()[0] == input(0, 0) + input(2, 0));  // Whatever its estimate says.
}

TEST_CASE("a mux gives an output its channels, and a bound crops only where it differs from the estimates") {
  CHECK(shapes_at(plain_algorithm("channels"), {9, 5, 4}) ==
        Shapes{{"input", {5, 9, 4}}, {"swapped", {5, 9, 2}}, {"opaque", {5, 9, 3}}});
}

TEST_CASE("an input that is too small for any output is refused") {
  CHECK(shapes_at(plain_algorithm("blur"), {3, 4}).at("output") == Shape{1, 1});
  CHECK_THROWS_WITH(shapes_at(plain_algorithm("blur"), {2, 4}), doctest::Contains("the input is too small"));
  CHECK(shapes_at(plain_algorithm("halve"), {1, 1}).at("output") == Shape{1, 1});
}

TEST_CASE("random inputs get extents that go together") {
  const Algorithm product = plain_algorithm("product");
  CHECK(is_matrix_product(product));
  CHECK(shapes_at(product, {9, 7, 5}) == Shapes{{"a", {9, 5}}, {"b", {5, 7}}, {"c", {9, 7}}});
  const Algorithm survey = plain_algorithm("survey");
  CHECK_FALSE(is_matrix_product(survey));
  CHECK(shapes_at(survey, {31, 9}).at("weights") == Shape{31});
  CHECK(shapes_at(survey, {}).at("weights") == Shape{48});
}

TEST_CASE("a generator that is another algorithm for an autoscheduler is taken as it runs plainly") {
  const Algorithm algorithm = plain_algorithm("two_faced");
  CHECK(describe_funcs(algorithm).front().name == "half");
  CHECK(shapes_at(algorithm, {}).at("output") == Shape{50});
}

TEST_CASE("the reference inlines a Func that is read where the data says") {
  const Algorithm warp = plain_algorithm("warp");
  const Tensors inputs = random_inputs(warp, {13, 5});
  const Tensor output = compile_reference(warp).run(inputs).at("output");
  REQUIRE(output.shape() == Shape{5, 13});
  for (int y = 0; y < 5; ++y) {
    for (int x = 0; x < 13; ++x) {
      const int from = x + static_cast<int>(static_cast<float>(inputs.at("planes_1").get({y, x})) * 3);
      CHECK(output.get({y, x}) == inputs.at("planes_0").get({y, std::clamp(from, 0, 12)}));
    }
  }
}

}  // namespace
}  // namespace weft::test
