#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "runtime/tensor/element_type.h"

/// Each codec names the C++ type that holds an element, and converts it to and from double.
namespace weft::codec {

constexpr double power_of_two(int exponent) { return std::bit_cast<double>(std::int64_t{1023 + exponent} << 52); }

struct Boolean {
  using Stored = std::uint8_t;
  static constexpr NumberClass number_class = NumberClass::boolean;
  static constexpr FloatFormat format = {};

  static double widen(Stored value) { return value != 0; }
  static Stored narrow(double value) { return value != 0; }
};

template <class T>
struct Integer {
  using Stored = T;
  static constexpr NumberClass number_class =
      std::is_signed_v<T> ? NumberClass::signed_integer : NumberClass::unsigned_integer;
  static constexpr FloatFormat format = {};

  static double widen(T value) { return static_cast<double>(value); }
  static T narrow(double value) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if constexpr (sizeof(T) < sizeof(std::int64_t)) {
      // Clamping integers needs no branch, which noisy data would mispredict.
      return std::clamp<std::int64_t>(Integer<std::int64_t>::narrow(value), Limits::min(), Limits::max());
    }
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::rint(value));
  }
};

/// A float that C++ has.
template <class T>
struct Float {
  using Stored = T;
  using Limits = std::numeric_limits<T>;
  static constexpr NumberClass number_class = NumberClass::floating;
  static constexpr FloatFormat format = {8 * sizeof(T) - Limits::digits, Limits::digits - 1, Limits::epsilon(),
                                         Limits::min(), Limits::max()};

  static double widen(T value) { return value; }
  static T narrow(double value) { return static_cast<T>(value); }
};

/// A float of 8 or 16 bits. It narrows straight from double, since a stop at float would round twice. In a format with
/// no infinity the top exponent holds numbers too, only the top pattern is NaN, and what overflows becomes NaN.
template <int ExponentBits, int FractionBits, bool HasInfinity = true>
struct SmallFloat {
  static constexpr int sign_position = ExponentBits + FractionBits;
  using Stored = std::conditional_t<(sign_position < 8), std::uint8_t, std::uint16_t>;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int dropped_bits = 52 - FractionBits;
  static constexpr int denormal_exponent = 1 - bias - FractionBits;
  static constexpr std::uint64_t magnitude_mask = (std::uint64_t{1} << sign_position) - 1;
  static constexpr std::uint64_t first_special =
      HasInfinity ? magnitude_mask >> FractionBits << FractionBits : magnitude_mask;
  static constexpr std::uint64_t rebias = std::uint64_t{1023 - bias} << 52;

  static constexpr NumberClass number_class = NumberClass::floating;
  static constexpr FloatFormat format = {ExponentBits, FractionBits, power_of_two(-FractionBits),
                                         power_of_two(1 - bias),
                                         std::bit_cast<double>(((first_special - 1) << dropped_bits) + rebias)};

  static double widen(Stored value) {
    const std::uint64_t magnitude = value & magnitude_mask;
    std::uint64_t bits = (magnitude << dropped_bits) + rebias;
    if (magnitude >= first_special) {
      bits |= std::uint64_t{0x7ff} << 52;
    } else if (magnitude >> FractionBits == 0) {
      bits = std::bit_cast<std::uint64_t>(static_cast<int>(magnitude) * power_of_two(denormal_exponent));
    }
    return std::bit_cast<double>(bits | std::uint64_t{value} >> sign_position << 63);
  }

  static Stored narrow(double value) {
    const std::uint64_t sign = std::bit_cast<std::uint64_t>(value) >> 63 << sign_position;
    const double magnitude = std::abs(value);
    if (std::isnan(value)) return sign | first_special | 1 << (FractionBits - 1);
    if (magnitude < format.smallest_normal) {
      // The last bit of this sum is worth one denormal step, so the addition does the rounding.
      const double shifted = magnitude + power_of_two(denormal_exponent + 52);
      return sign | (std::bit_cast<std::uint64_t>(shifted) & magnitude_mask);
    }
    const std::uint64_t bits = std::bit_cast<std::uint64_t>(magnitude) - rebias;
    const std::uint64_t odd = bits >> dropped_bits & 1;
    const std::uint64_t almost_half = (std::uint64_t{1} << (dropped_bits - 1)) - 1;
    return sign | std::min((bits + almost_half + odd) >> dropped_bits, first_special);
  }
};

}  // namespace weft::codec
