#include "runtime/tensor/element_type.h"

#include <cmath>
#include <limits>

#include "runtime/tensor/codecs.h"
#include "runtime/tensor/dlpack.h"
#include "tests/runtime/io/helpers.h"

namespace weft::test {
namespace {

TEST_CASE("each element type is found again by its codes") {
  for (const ElementType& row : element_types()) {
    CAPTURE(row.name);
    CHECK(parse_dtype(to_string(row.type)) == row.type);
    for (const auto column : {&ElementType::numpy, &ElementType::npy, &ElementType::safetensors}) {
      CHECK(find_type(column, row.*column) == ((row.*column).empty() ? std::nullopt : std::optional(row.type)));
    }
    const Tensor tensor(row.type, {1});
    const dlpack::View view = dlpack::view_of(tensor);
    CHECK(dlpack::wrap(&view, "tensor").type() == row.type);
    if (row.halide) CHECK(row.halide->bytes() == size_of(row.type));
  }
}

TEST_CASE("each float's limits are those of its conversions") {
  for (const ElementType& row : element_types()) {
    if (!is_float(row.type)) continue;
    CAPTURE(row.name);
    const auto stored = [&](double value) {
      const Tensor scalar(row.type, {});
      scalar.set({}, value);
      return scalar.get({});
    };
    const auto [exponent_bits, fraction_bits, spacing, smallest_normal, largest] = row.encoding.format;
    CHECK(1 + exponent_bits + fraction_bits == 8 * size_of(row.type));
    CHECK(stored(1 + spacing) > 1);
    CHECK(stored(1 + spacing / 2) == 1);
    CHECK(stored(largest) == largest);
    CHECK(!std::isfinite(stored(largest * (1 + spacing))));
    CHECK(stored(smallest_normal * spacing) > 0);
    CHECK(stored(smallest_normal * spacing / 2) == 0);
  }
}

/// Checks every finite value against the definition of a float, and that each midpoint rounds to the even neighbour.
template <class Codec>
void check_byte_float(double largest) {
  const FloatFormat format = Codec::format;
  CHECK(format.largest == largest);
  const auto value_of = [&](int bits) {
    const int exponent = bits >> format.fraction_bits, fraction = bits % (1 << format.fraction_bits);
    return std::ldexp(format.smallest_normal * ((exponent > 0) + fraction * format.spacing), std::max(exponent - 1, 0));
  };
  int bits = 0;
  for (; value_of(bits) <= largest; ++bits) {
    CHECK(Codec::widen(bits | 0x80) == -value_of(bits));
    CHECK(Codec::narrow(-value_of(bits)) == (bits | 0x80));
    CHECK(Codec::narrow((value_of(bits) + value_of(bits + 1)) / 2) == bits + bits % 2);
  }
  CHECK(!std::isfinite(Codec::widen(bits)));
  CHECK(Codec::narrow(1e30) == bits);
  CHECK(std::isnan(Codec::widen(Codec::narrow(std::numeric_limits<double>::quiet_NaN()))));
}

TEST_CASE("the codec of small floats serves formats of one byte") {
  check_byte_float<codec::SmallFloat<5, 2>>(57344);
  check_byte_float<codec::SmallFloat<4, 3, false>>(448);
}

}  // namespace
}  // namespace weft::test
