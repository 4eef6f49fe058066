#include <doctest/doctest.h>

#include "tests/runtime/fixtures.h"

namespace weft::test {
namespace {

/// What a kernel sees of an image, in Halide's order.
struct Seen {
  Shape mins;
  Shape strides;
  Tensor prepared;
};

Seen inspect(const std::vector<Dimension>& dimensions, const Tensor& image, int alignment = 0) {
  const Signature signature = {
      {.name = "input", .dimensions = dimensions, .is_image = true, .alignment = alignment},
      {.name = "output", .kind = Kind::output, .type = DType::i32, .dimensions = {{.extent = constant(9)}}}};
  const Kernel kernel = test_kernel("inspect", signature);
  const Tensors arguments = kernel.prepare({{"input", image}});
  kernel.launch(arguments);

  const auto* values = arguments.at("output").data<std::int32_t>();
  Seen seen{{values[0], values[3], values[6]}, {values[2], values[5], values[8]}, arguments.at("input")};
  const Tensor expected = image.dense();
  const Tensor actual = seen.prepared.dense();
  CHECK(std::equal(expected.data<float>(), expected.data<float>() + expected.size(), actual.data<float>()));
  return seen;
}

Tensor image(const Shape& shape) { return Tensor::random(DType::f32, shape, 1); }

const Dimension unit{.stride = constant(1)};

TEST_CASE("an input that suits is used in place") {
  const Tensor whole = image({9, 20});
  const Tensor crop = whole.slice(1, 3, 7);
  CHECK(inspect({unit, {}, {}}, crop).prepared.data() == crop.data());
  CHECK(inspect({unit, {}, {}}, crop).strides[1] == 20);
  const Tensor flipped = Tensor::wrap(whole.data<float>() + 160, DType::f32, {9, 20}, {-20, 1});
  CHECK(inspect({unit, {}, {}}, flipped).strides[1] == -20);
  CHECK(inspect({{}, {}, {}}, image({5, 7, 3})).strides == Shape{3, 21, 1});
}

TEST_CASE("an input that does not suit is copied into a layout that does") {
  CHECK(inspect({unit, {}, {}}, image({5, 7, 3})).strides == Shape{1, 7, 35});
  CHECK(inspect({{.stride = constant(3)}, {}, unit}, image({3, 5, 7}).permute({1, 2, 0})).strides == Shape{3, 21, 1});
  CHECK(inspect({{.stride = constant(4)}, {}, unit}, image({5, 7, 3})).strides == Shape{4, 28, 1});
  CHECK(inspect({unit, {.stride = multiple(stride("input", 1), 4)}, {.stride = multiple(stride("input", 2), 16)}},
                image({5, 7, 3}))
            .strides == Shape{1, 8, 48});
  CHECK(inspect({unit, {.stride = extent("input", 0)}, {}}, image({9, 20}).slice(1, 3, 7)).strides[1] == 7);
  for (const int alignment : {64, 4096}) {
    const Tensor moved = inspect({unit, {}, {}}, image({9, 20}).slice(1, 1, 7), alignment).prepared;
    CHECK(reinterpret_cast<std::uintptr_t>(moved.data()) % alignment == 0);
  }
}

TEST_CASE("an axis of extent 1 takes any stride without a copy") {
  const Tensor gray = image({5, 7, 1});
  const Seen seen = inspect({unit, {}, {.stride = binary(Op::mul, stride("input", 1), extent("input", 1))}}, gray);
  CHECK(seen.strides == Shape{1, 7, 35});
  CHECK(seen.prepared.data() == gray.data());
  const Tensor row = image({1, 7});
  CHECK(inspect({unit, {.stride = multiple(stride("input", 1), 4)}, {}}, row).strides[1] % 4 == 0);
}

TEST_CASE("mins follow their formulas") {
  const std::vector<Dimension> dimensions = {{.min = binary(Op::sub, min_of("input", 1), constant(1))},
                                             {.min = constant(-2)},
                                             {.min = multiple(min_of("input", 2), 4)}};
  CHECK(inspect(dimensions, image({5, 7})).mins == Shape{-3, -2, 0});
}

TEST_CASE("strides that cannot hold the image are refused") {
  CHECK_THROWS_WITH(
      inspect({{.stride = constant(3)}, {}, unit}, image({5, 7, 4})),
      "cannot lay out input as f32[5, 7, 4]: the strides [21, 3, 1] that it must have let elements overlap");
}

TEST_CASE("an input's strides may follow an output's") {
  Signature signature = image_signature();
  signature[0].dimensions[1].stride = stride("output", 1);
  signature[2].dimensions[1].stride = multiple(stride("output", 1), 16);
  const Tensors arguments = test_kernel("mark", signature).prepare({{"input", image({5, 7})}});
  CHECK(arguments.at("output").strides() == Shape{16, 1});
  CHECK(arguments.at("input").strides() == Shape{16, 1});
}

TEST_CASE("a given output is never replaced") {
  const Kernel kernel = test_kernel("mark", image_signature());
  const auto prepare = [&](const Tensor& output) {
    return kernel.prepare({{"input", image({5, 7, 3})}, {"output", output}}).at("output");
  };
  const Tensor planar = image({3, 5, 7}).permute({1, 2, 0});
  CHECK(prepare(planar).data() == planar.data());
  CHECK_THROWS_WITH(prepare(image({5, 7, 3})),
                    "output is f32[5, 7, 3], but as an output it cannot be copied, and the stride of its axis 1 is 3 "
                    "and must be 1");
  CHECK_THROWS_WITH(prepare(Tensor::wrap(planar.data(), DType::f32, {5, 7, 3}, {7, 1, 0})),
                    doctest::Contains("its strides [7, 1, 0] let elements overlap"));
}

}  // namespace
}  // namespace weft::test
