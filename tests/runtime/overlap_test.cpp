#include "runtime/tensor/overlap.h"

#include <HalideRuntime.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

#include "tests/runtime/fixtures.h"

namespace weft::test {
namespace {

std::set<const std::byte*> bytes_in(const Tensor& tensor) {
  const auto width = static_cast<std::int64_t>(size_of(tensor.type()));
  std::set<const std::byte*> bytes;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    std::int64_t offset = 0;
    for (std::int64_t axis = 0, rest = i; axis < tensor.rank(); rest /= tensor.shape()[axis++]) {
      offset += rest % tensor.shape()[axis] * tensor.strides()[axis];
    }
    for (std::int64_t byte = 0; byte < width; ++byte) bytes.insert(tensor.data<std::byte>() + offset * width + byte);
  }
  return bytes;
}

TEST_CASE("two views share memory exactly if they have a byte in common") {
  std::mt19937 random(5);
  const Tensor memory(DType::u8, {1 << 14});
  const auto any_view = [&] {
    Shape shape(random() % 4), strides(shape.size());
    for (std::int64_t& extent : shape) extent = static_cast<std::int64_t>(1 + random() % 4);
    for (std::int64_t& stride : strides) stride = static_cast<std::int64_t>(random() % 41) - 20;
    constexpr std::array types = {DType::u8, DType::f16, DType::f32, DType::i64};
    return Tensor::wrap(memory.data<std::byte>() + (1 << 13) + random() % 64, types[random() % 4], shape, strides);
  };
  int shared = 0;
  for (int i = 0; i < 2000; ++i) {
    const Tensor a = any_view(), b = any_view();
    const std::set<const std::byte*> of_a = bytes_in(a);
    const bool expected = std::ranges::any_of(bytes_in(b), [&](const std::byte* byte) { return of_a.contains(byte); });
    REQUIRE(share_memory(a, b) == expected);
    shared += expected ? 1 : 0;
  }
  CHECK(shared > 200);
  CHECK(shared < 1800);
}

TEST_CASE("bands and channels of one large tensor are apart") {
  std::byte start{};
  const Tensor image = Tensor::wrap(&start, DType::f32, {4000, 5000, 3}, {15000, 3, 1});
  CHECK_FALSE(share_memory(image.slice(2, 0, 1), image.slice(2, 1, 2)));
  CHECK_FALSE(share_memory(image.slice(1, 0, 2500), image.slice(1, 2500, 2500)));
  CHECK(share_memory(image.slice(1, 0, 2501), image.slice(1, 2500, 2500)));
}

TEST_CASE("a kernel refuses an output that overlaps its input, and takes one beside it") {
  const Kernel kernel = test_kernel("mark", image_signature());
  const Tensor both = Tensor::random(DType::f32, {3, 10}, 1);
  const auto launch_at = [&](std::int64_t column) {
    kernel.launch(kernel.prepare({{"input", both.slice(1, 0, 5)}, {"output", both.slice(1, column, 5)}}));
  };
  CHECK_THROWS_WITH(launch_at(4), doctest::Contains("output is written, and overlaps input in memory"));
  CHECK_THROWS_WITH(launch_at(0), doctest::Contains("output is written, and overlaps input in memory"));
  CHECK_NOTHROW(launch_at(5));
}

TEST_CASE("Halide's buffers may overlap only if both are inputs") {
  std::array<std::uint8_t, 64> memory{};
  halide_dimension_t four_floats{0, 4, 1};
  const auto check_at = [&](int second_input, int first_output, int second_output) {
    std::array<halide_buffer_t, 4> buffers{};
    std::array<const halide_buffer_t*, 4> pointers{};
    for (std::size_t i = 0; const int offset : {0, second_input, first_output, second_output}) {
      buffers[i] = {.host = &memory[offset], .type = {halide_type_float, 32}, .dimensions = 1, .dim = &four_floats};
      pointers[i] = &buffers[i];
      ++i;
    }
    check_no_overlap(std::array{"a", "b", "y", "z"}, pointers.data(), 2);
  };
  CHECK_NOTHROW(check_at(0, 16, 32));
  CHECK_THROWS_WITH(check_at(4, 16, 32), doctest::Contains("y is written, and overlaps b"));
  CHECK_THROWS_WITH(check_at(0, 16, 28), doctest::Contains("z is written, and overlaps y"));
}

}  // namespace
}  // namespace weft::test
