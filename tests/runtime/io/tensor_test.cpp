#include <algorithm>
#include <cstdint>
#include <numeric>

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;

namespace {

Tensor counting(const Shape& shape) {
  Tensor tensor(DType::i32, shape);
  std::iota(tensor.data<std::int32_t>(), tensor.data<std::int32_t>() + tensor.size(), 0);
  return tensor;
}

std::uintptr_t address(const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data()); }

}  // namespace

TEST_CASE("tensors are dense and aligned") {
  const Tensor small(DType::u16, {3, 5, 7});
  CHECK(describe(small) == "u16[3, 5, 7]");
  CHECK(small.strides() == Shape{35, 7, 1});
  CHECK(small.bytes() == 210);
  CHECK(address(small) % 128 == 0);
  const Tensor large(DType::u8, {2 << 20}), next(DType::u8, {2 << 20});
  CHECK(address(large) % 128 == 0);
  CHECK(address(large) % (2 << 20) < 4096);  // In the first small page of a huge one.
  CHECK(address(large) % 4096 != address(next) % 4096);
  CHECK(Tensor(DType::f32, {}).size() == 1);
  CHECK(Tensor(DType::f32, {4, 0, 3}).permute({2, 1, 0}).dense().to(DType::u8).shape() == Shape{3, 0, 4});
}

TEST_CASE("impossible tensors are refused") {
  CHECK_ERROR(Tensor(DType::f32, {2, -1}), "f32[2, -1] has a negative extent");
  CHECK_ERROR(Tensor(DType::f32, {1LL << 31, 1LL << 31}), "its size overflows 64 bits");
  CHECK_ERROR(Tensor(DType::f32, {0, 1LL << 40, 1LL << 40}), "its size overflows 64 bits");
  CHECK_ERROR(Tensor(DType::u8, {1LL << 50}), "needs 1125899906842624 bytes, but this machine has");
}

TEST_CASE("views share elements and outlive their tensor") {
  const Tensor tensor = counting({2, 3});
  CHECK(values_of(counting({2, 3}).permute({1, 0})) == Values{0, 3, 1, 4, 2, 5});
  CHECK(tensor.reshape({3, 2}).get({2, 0}) == 4);
  CHECK(tensor.dense().data() == tensor.data());
  const Tensor columns = tensor.slice(1, 1, 2);
  CHECK_FALSE(columns.is_dense());
  CHECK(values_of(columns.reshape({1, 2, 1, 2, 1})) == Values{1, 2, 4, 5});
  columns.set({1, 0}, -7);
  CHECK(tensor.get({1, 1}) == -7);
}

TEST_CASE("bad views are refused") {
  const Tensor tensor = counting({2, 3});
  CHECK_ERROR(tensor.permute({1, 1}), "[1, 1] is not a permutation of the axes of i32[2, 3]");
  CHECK_ERROR(tensor.slice(2, 0, 1), "i32[2, 3] has no axis 2");
  CHECK_ERROR(tensor.slice(1, 2, 2), "2 positions from 2 do not fit axis 1");
  CHECK_ERROR(tensor.reshape({7}), "the numbers of elements differ");
  CHECK_ERROR(tensor.permute({1, 0}).reshape({2, 3}), "its strides [1, 3] are not dense");
  CHECK_ERROR(tensor.get({0, 3}), "index [0, 3] is outside i32[2, 3]");
  CHECK_ERROR(tensor.get({0}), "index [0] is outside");
  CHECK_ERROR(tensor.copy_from(counting({3, 2})), "cannot copy i32[3, 2] into i32[2, 3]");
}

TEST_CASE("a copy between any two layouts moves every element and leaves the gaps") {
  for (const DType type : {DType::u8, DType::u16, DType::i32, DType::f64}) {
    for (const Shape& shape : {Shape{1, 1, 1}, Shape{37, 41, 3}, Shape{2, 19, 70}}) {
      std::vector<int> axes{0, 1, 2};
      do {
        const Tensor source = Tensor::random(type, shape, 1).permute(axes);
        const Values expected = values_of(source);
        CHECK(values_of(source.dense()) == expected);

        const Shape& inner = source.shape();
        const Tensor whole = Tensor::random(type, {inner[0], inner[1], inner[2] + 2}, 2);
        const Tensor window = whole.slice(2, 1, inner[2]);
        window.copy_from(source);
        CHECK(values_of(window) == expected);
        const Tensor untouched = Tensor::random(type, whole.shape(), 2);
        for (const std::int64_t edge : {std::int64_t{0}, inner[2] + 1}) {
          CHECK(values_of(whole.slice(2, edge, 1)) == values_of(untouched.slice(2, edge, 1)));
        }
      } while (std::next_permutation(axes.begin(), axes.end()));
    }
  }
}

TEST_CASE("a picture goes to planes and back, whole or as a crop") {
  for (const DType type : {DType::u8, DType::u16, DType::f32, DType::f64}) {
    for (std::int64_t channels = 2; channels <= 5; ++channels) {
      for (const std::int64_t width : {63, 64, 129, 200}) {
        INFO(to_string(type), " ", width, "x", channels);
        const Tensor picture = Tensor::random(type, {3, 200, channels}, width).slice(1, 0, width);
        const Tensor planes = Tensor(type, {channels, 3, width}).permute({1, 2, 0});
        planes.copy_from(picture);
        CHECK(values_of(planes) == values_of(picture));
        const Tensor back = Tensor::random(type, {3, 200, channels}, 1);
        const Values beside = values_of(back.slice(1, width, 200 - width));
        back.slice(1, 0, width).copy_from(planes);
        CHECK(values_of(back.slice(1, 0, width)) == values_of(picture));
        CHECK(values_of(back.slice(1, width, 200 - width)) == beside);
      }
    }
  }
}

TEST_CASE("a copy takes reversed, repeated and overlapping sources") {
  const Tensor tensor = counting({2, 2});
  auto* data = tensor.data<std::int32_t>();
  CHECK(values_of(Tensor::wrap(data + 3, DType::i32, {2, 2}, {-2, -1}).dense()) == Values{3, 2, 1, 0});
  CHECK(values_of(Tensor::wrap(data, DType::i32, {2, 3}, {1, 0}).dense()) == Values{0, 0, 0, 1, 1, 1});
  tensor.copy_from(tensor.permute({1, 0}));
  CHECK(values_of(tensor) == Values{0, 2, 1, 3});
}
