#include "runtime/tensor/element.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Values converted(Values values, DType type) {
  return values_of(Tensor::wrap(values.data(), DType::f64, {std::ssize(values)}, {1}).to(type));
}

/// Checks every finite value of a 16-bit float, and the rounding around every midpoint, against the definition.
void check_float16(DType type, int fraction_bits, int bias) {
  const auto defined = [&](int bits) {
    const int exponent = bits >> fraction_bits, fraction = bits % (1 << fraction_bits);
    return std::ldexp(exponent ? fraction + (1 << fraction_bits) : fraction,
                      std::max(exponent, 1) - bias - fraction_bits);
  };
  const auto narrow = [&](double value) {
    std::uint16_t bits = 0;
    store_from_double(type, &value, &bits, 1);
    return bits;
  };
  const auto widen = [&](std::uint16_t bits) {
    double value = 0;
    load_as_double(type, &bits, &value, 1);
    return value;
  };
  const int infinity_bits = (2 * bias + 1) << fraction_bits;
  for (int bits = 0; bits < infinity_bits; ++bits) {
    const double value = defined(bits), midpoint = (value + defined(bits + 1)) / 2;
    const bool right = widen(bits) == value && widen(bits | 0x8000) == -value && narrow(value) == bits &&
                       narrow(-value) == (bits | 0x8000) && narrow(midpoint) == bits + bits % 2 &&
                       narrow(std::nextafter(midpoint, 0)) == bits &&
                       narrow(std::nextafter(midpoint, infinity)) == bits + 1;
    if (!right) FAIL("wrong at bits ", bits);
  }
  CHECK(converted({infinity, -infinity, 1e300, 1e-300}, type) == Values{infinity, -infinity, infinity, 0});
  CHECK(std::isnan(converted({NAN}, type)[0]));
  CHECK(std::isnan(widen(infinity_bits + 1)));
}

}  // namespace

TEST_CASE("types have names and sizes") {
  CHECK(parse_dtype("bool") == DType::boolean);
  CHECK(parse_dtype("bf16") == DType::bf16);
  CHECK_FALSE(parse_dtype("f8"));
  CHECK(size_of(DType::bf16) == 2);
  CHECK(is_float(DType::f16));
  CHECK_FALSE(is_float(DType::i64));
}

TEST_CASE("f16 rounds to nearest even") { check_float16(DType::f16, 10, 15); }

TEST_CASE("bf16 rounds to nearest even") { check_float16(DType::bf16, 7, 127); }

TEST_CASE("integers round and saturate") {
  CHECK(converted({-3, 0.5, 1.5, 2.5, 2.51, 300, NAN, infinity}, DType::u8) == Values{0, 0, 2, 2, 3, 255, 0, 255});
  CHECK(converted({-200, -1.5, 127.4}, DType::i8) == Values{-128, -2, 127});
  CHECK(converted({1e30, -1e30}, DType::i64) == Values{0x1p63, -0x1p63});
  CHECK(converted({0, 0.25, -1}, DType::boolean) == Values{0, 1, 1});

  std::int64_t wide[] = {(1LL << 60) + 1, -1};
  const Tensor as_unsigned = Tensor::wrap(wide, DType::i64, {2}, {1}).to(DType::u64);
  CHECK(as_unsigned.data<std::uint64_t>()[0] == (1ULL << 60) + 1);
  CHECK(as_unsigned.data<std::uint64_t>()[1] == 0);
  CHECK(Tensor::wrap(wide + 1, DType::u64, {}, {}).to(DType::i64).data<std::int64_t>()[0] == INT64_MAX);
}

TEST_CASE("a conversion covers a long strided view") {
  const Tensor view = Tensor::random(DType::i16, {53, 61}, 3).permute({1, 0});
  CHECK(values_of(view.to(DType::f32)) == values_of(view));
}

TEST_CASE("random floats are standard normal, out into the tails") {
  constexpr int count = 1 << 21;
  const Tensor tensor = Tensor::random(DType::f64, {count}, 1);
  const double* values = tensor.data<double>();
  for (const double limit : {-4.1, -3.0, -1.0, 0.0, 0.3, 2.0, 4.1}) {
    CAPTURE(limit);
    const double chance = std::erfc(-limit / std::sqrt(2)) / 2;
    const auto below = std::count_if(values, values + count, [&](double value) { return value < limit; });
    CHECK(std::abs(below - count * chance) < 4 * std::sqrt(count * chance * (1 - chance)));
  }
}

TEST_CASE("random integers cover their range") {
  const auto range = [](DType type) {
    const auto [low, high] = std::ranges::minmax(values_of(Tensor::random(type, {4096}, 1)));
    return Values{low, high};
  };
  CHECK(range(DType::u8) == Values{0, 255});
  CHECK(range(DType::i8) == Values{-128, 127});
  CHECK(range(DType::u64)[1] > 0x1.fp63);
  CHECK(range(DType::boolean) == Values{0, 1});
}

TEST_CASE("random values depend only on the seed") {
  const Tensor tensor = Tensor::random(DType::f64, {1 << 16}, 7);
  std::uint64_t digest = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) digest = digest * 31 + tensor.data<std::uint64_t>()[i];
  // Pinned, so that a machine or a change that gives other bits is noticed.
  CHECK(digest == 9434087411133460391ULL);
  CHECK(bytes_of(Tensor::random(DType::f16, {1 << 16}, 7)) == bytes_of(tensor.to(DType::f16)));
  CHECK(bytes_of(Tensor::random(DType::f64, {1 << 16}, 8)) != bytes_of(tensor));
}
