#include "runtime/kernel/argument_shapes.h"

#include <doctest/doctest.h>

#include "runtime/tensor/scalar.h"
#include "tests/runtime/fixtures.h"

namespace weft::test {
namespace {

Tensor f32(const Shape& shape) { return {DType::f32, shape}; }

Signature gemm_signature() {
  return {{.name = "a", .dimensions = {{}, {}, {}}},
          {.name = "b", .dimensions = {{}, {.extent = extent("a", 0), .extent_is_required = true}}},
          {.name = "output",
           .kind = Kind::output,
           .dimensions = {{.extent = extent("b", 0), .extent_is_required = true},
                          {.extent = extent("a", 1)},
                          {.extent = extent("a", 2)}}}};
}

Shape output_shape(const Signature& signature, const Tensors& given, const Labels& labels = {}) {
  return infer_output_shapes(signature, given, labels).at("output");
}

TEST_CASE("dimensions are axes reversed, except in an image") {
  CHECK(tensor_shape(gemm_signature()[0], {2, 3, 4}) == Shape{4, 3, 2});
  CHECK(tensor_shape(image_signature()[0], {2, 3, 4}) == Shape{3, 2, 4});
  CHECK(tensor_shape(image_signature()[0], {2, 3}) == Shape{3, 2});
}

TEST_CASE("an output leaves out the dimension that its input left out") {
  const Signature gemm = gemm_signature();
  CHECK(output_shape(gemm, {{"a", f32({3, 7})}, {"b", f32({7, 9})}}) == Shape{3, 9});
  CHECK(output_shape(gemm, {{"a", f32({1, 3, 7})}, {"b", f32({7, 9})}}) == Shape{1, 3, 9});
  CHECK(output_shape(gemm, {{"a", f32({2, 3, 7})}, {"b", f32({7, 9})}}) == Shape{2, 3, 9});

  Signature image = image_signature();
  CHECK(output_shape(image, {{"input", f32({5, 3})}}) == Shape{5, 3});
  CHECK(output_shape(image, {{"input", f32({5, 3, 1})}}) == Shape{5, 3, 1});
  image[2].dimensions[2].extent = constant(1);
  CHECK(output_shape(image, {{"input", f32({5, 3})}}) == Shape{5, 3});
  image[2].dimensions[2].extent = constant(3);
  CHECK(output_shape(image, {{"input", f32({5, 4})}}) == Shape{5, 4, 3});
}

TEST_CASE("a wrong argument is named, with its values") {
  const Tensor a = f32({3, 7});
  const auto with_b = [&](const Tensor& b, const Labels& labels = {}) {
    return output_shape(gemm_signature(), {{"a", a}, {"b", b}}, labels);
  };
  CHECK_THROWS_WITH(with_b(f32({5, 9})), "b is f32[5, 9], but its axis 0 must be 7, as axis 1 of a (f32[3, 7]) is");
  CHECK_THROWS_WITH(with_b(f32({7}), {{"b", "b (w.npy)"}}), "b (w.npy) is f32[7], but its rank must be 2");
  CHECK_THROWS_WITH(with_b(Tensor(DType::u8, {7, 9})), "b is u8[7, 9], but its type must be f32");
  CHECK_THROWS_WITH(with_b(f32({7, 0})), "b is f32[7, 0], but its axis 1 must not be empty");
  CHECK_THROWS_WITH(with_b(Tensor()), "b has no elements");
  CHECK_THROWS_WITH(with_b(Tensor::wrap(a.data(), DType::f32, {7, 1LL << 31}, {0, 0})),
                    "b is f32[7, 2147483648], but its axis 1 must be at most 2147483647");
  CHECK_THROWS_WITH(output_shape(gemm_signature(), {{"a", a}}), "the input b is missing");
  CHECK_THROWS_WITH(output_shape(gemm_signature(), {{"c", a}}),
                    "there is no argument 'c'; the arguments are a, b, output");
}

TEST_CASE("a given output has its own size, unless one is required") {
  Tensors given = {{"a", f32({3, 7})}, {"b", f32({7, 9})}, {"output", f32({2, 9})}};
  CHECK(output_shape(gemm_signature(), given) == Shape{2, 9});
  given["output"] = f32({3, 8});
  CHECK_THROWS_WITH(output_shape(gemm_signature(), given),
                    "output is f32[3, 8], but its axis 1 must be 9, as axis 1 of b (f32[7, 9]) is");
}

TEST_CASE("extent formulas") {
  Signature signature = image_signature();
  std::vector<Dimension>& input = signature[0].dimensions;
  std::vector<Dimension>& output = signature[2].dimensions;
  Tensors given = {{"input", f32({5, 6})}};

  SUBCASE("may read scalars and later dimensions") {
    signature[1].type = DType::i32;
    output[0].extent = binary(Op::mul, extent("output", 1), {.op = Op::scalar, .argument = "gain"});
    CHECK(output_shape(signature, given) == Shape{5, 10});
    given["gain"] = make_scalar(DType::f64, 3);
    CHECK(output_shape(signature, given) == Shape{5, 15});
    given["gain"] = make_scalar(DType::f64, 2.5);
    CHECK_THROWS_WITH(output_shape(signature, given), "gain is 2.5, which its type i32 cannot hold");
  }
  SUBCASE("may be absent") {
    output[0].extent.reset();
    CHECK_THROWS_WITH(output_shape(signature, given),
                      "output needs a size: its axis 1 does not follow from the inputs");
  }
  SUBCASE("may leave nothing") {
    output[0].extent = binary(Op::sub, extent("input", 0), constant(8));
    CHECK_THROWS_WITH(output_shape(signature, given),
                      "the input is too small: axis 1 of output would be -2, which is axis 1 of input (f32[5, 6]) - 8");
  }
  SUBCASE("may ask for a multiple") {
    input[0] = {.extent = multiple(extent("input", 0), 4), .extent_is_required = true};
    CHECK_THROWS_WITH(output_shape(signature, given), "input is f32[5, 6], but its axis 1 must be a multiple of 4");
  }
  SUBCASE("may ask for channels") {
    input[2] = {.extent = constant(3), .extent_is_required = true};
    CHECK_THROWS_WITH(output_shape(signature, given), "input is f32[5, 6], but its implied channel axis must be 3");
  }
}

TEST_CASE("a scalar converts exactly, or to a float") {
  CHECK(convert_scalar(make_scalar(DType::f64, 255), DType::u8)->get({}) == 255);
  CHECK(convert_scalar(make_scalar(DType::f64, 0.1), DType::f32)->get({}) == 0.1F);
  CHECK_FALSE(convert_scalar(make_scalar(DType::f64, 256), DType::u8));
  CHECK_FALSE(convert_scalar(make_scalar(DType::i32, -1), DType::u64));
  CHECK_FALSE(convert_scalar(make_scalar(DType::i32, 2), DType::boolean));
  CHECK_FALSE(convert_scalar(make_scalar(DType::f64, 0x1p63), DType::i64));
}

}  // namespace
}  // namespace weft::test
