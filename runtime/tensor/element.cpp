#include "runtime/tensor/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace weft {
namespace {

constexpr std::array<std::string_view, 13> dtype_names = {"bool", "u8",  "u16", "u32",  "u64", "i8", "i16",
                                                          "i32",  "i64", "f16", "bf16", "f32", "f64"};
static_assert(dtype_names.size() == static_cast<std::size_t>(DType::f64) + 1);

constexpr double power_of_two(int exponent) { return std::bit_cast<double>(std::int64_t{1023 + exponent} << 52); }

// Each codec names the C++ type that holds an element, and converts it to and from double.

struct Boolean {
  using Stored = std::uint8_t;
  static double widen(Stored value) { return value != 0; }
  static Stored narrow(double value) { return value != 0; }
};

template <class T>
struct Integer {
  using Stored = T;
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

template <class T>
struct Float {
  using Stored = T;
  static double widen(T value) { return value; }
  static T narrow(double value) { return static_cast<T>(value); }
};

/// A 16-bit IEEE-style float. It narrows straight from double, since a stop at float would round twice.
template <int FractionBits>
struct Float16 {
  using Stored = std::uint16_t;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr int dropped_bits = 52 - FractionBits;
  static constexpr int denormal_exponent = 1 - bias - FractionBits;
  static constexpr std::uint64_t infinity = std::uint64_t{2 * bias + 1} << FractionBits;
  static constexpr std::uint64_t rebias = std::uint64_t{1023 - bias} << 52;

  static double widen(Stored value) {
    const std::uint64_t magnitude = value & 0x7fff;
    std::uint64_t bits = (magnitude << dropped_bits) + rebias;
    if (magnitude >= infinity) {
      bits |= std::uint64_t{0x7ff} << 52;
    } else if (magnitude >> FractionBits == 0) {
      bits = std::bit_cast<std::uint64_t>(static_cast<int>(magnitude) * power_of_two(denormal_exponent));
    }
    return std::bit_cast<double>(bits | std::uint64_t{value} >> 15 << 63);
  }

  static Stored narrow(double value) {
    const std::uint64_t sign = std::bit_cast<std::uint64_t>(value) >> 63 << 15;
    const double magnitude = std::abs(value);
    if (std::isnan(value)) return sign | infinity | 1 << (FractionBits - 1);
    if (magnitude < power_of_two(1 - bias)) {
      // The last bit of this sum is worth one denormal step, so the addition does the rounding.
      const double shifted = magnitude + power_of_two(denormal_exponent + 52);
      return sign | (std::bit_cast<std::uint64_t>(shifted) & 0x7fff);
    }
    const std::uint64_t bits = std::bit_cast<std::uint64_t>(magnitude) - rebias;
    const std::uint64_t odd = bits >> dropped_bits & 1;
    const std::uint64_t almost_half = (std::uint64_t{1} << (dropped_bits - 1)) - 1;
    return sign | std::min((bits + almost_half + odd) >> dropped_bits, infinity);
  }
};

template <class Use>
auto with_codec(DType type, const Use& use) {
  switch (type) {
    case DType::boolean: return use(Boolean{});
    case DType::u8: return use(Integer<std::uint8_t>{});
    case DType::u16: return use(Integer<std::uint16_t>{});
    case DType::u32: return use(Integer<std::uint32_t>{});
    case DType::u64: return use(Integer<std::uint64_t>{});
    case DType::i8: return use(Integer<std::int8_t>{});
    case DType::i16: return use(Integer<std::int16_t>{});
    case DType::i32: return use(Integer<std::int32_t>{});
    case DType::i64: return use(Integer<std::int64_t>{});
    case DType::f16: return use(Float16<10>{});
    case DType::bf16: return use(Float16<7>{});
    case DType::f32: return use(Float<float>{});
    case DType::f64: break;
  }
  return use(Float<double>{});
}

}  // namespace

std::string to_string(DType type) { return std::string(dtype_names.at(static_cast<std::size_t>(type))); }

std::optional<DType> parse_dtype(std::string_view name) {
  const auto found = std::find(dtype_names.begin(), dtype_names.end(), name);
  if (found == dtype_names.end()) return std::nullopt;
  return static_cast<DType>(found - dtype_names.begin());
}

std::size_t size_of(DType type) {
  return with_codec(type, []<class Codec>(Codec) { return sizeof(typename Codec::Stored); });
}

bool is_float(DType type) {
  return type == DType::f16 || type == DType::bf16 || type == DType::f32 || type == DType::f64;
}

bool is_integer(DType type) { return type != DType::boolean && !is_float(type); }

bool is_signed_integer(DType type) {
  return type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64;
}

void load_as_integer(DType type, const void* source, std::int64_t* to, std::size_t count) {
  with_codec(type, [&]<class Codec>(Codec) {
    const auto* from = static_cast<const typename Codec::Stored*>(source);
    std::transform(from, from + count, to,
                   [&](auto value) { return type == DType::boolean ? value != 0 : static_cast<std::int64_t>(value); });
  });
}

void load_as_double(DType type, const void* source, double* to, std::size_t count) {
  with_codec(type, [&]<class Codec>(Codec) {
    const auto* from = static_cast<const typename Codec::Stored*>(source);
    std::transform(from, from + count, to, [](auto value) { return Codec::widen(value); });
  });
}

void store_from_double(DType type, const double* source, void* to, std::size_t count) {
  with_codec(type, [&]<class Codec>(Codec) {
    std::transform(source, source + count, static_cast<typename Codec::Stored*>(to),
                   [](double value) { return Codec::narrow(value); });
  });
}

void convert_elements(DType from_type, const void* from, DType to_type, void* to, std::size_t count) {
  // Only between 64-bit integers can a value fit both types and yet not fit a double.
  const auto is_wide = [](DType type) { return type == DType::i64 || type == DType::u64; };
  if (is_wide(from_type) && is_wide(to_type)) {
    const auto* words = static_cast<const std::uint64_t*>(from);
    const std::uint64_t saturated = to_type == DType::i64 ? std::numeric_limits<std::int64_t>::max() : 0;
    std::transform(words, words + count, static_cast<std::uint64_t*>(to),
                   [&](std::uint64_t word) { return from_type != to_type && word >> 63 ? saturated : word; });
    return;
  }
  std::array<double, 1024> block;
  for (std::size_t done = 0; done < count; done += block.size()) {
    const std::size_t step = std::min(block.size(), count - done);
    load_as_double(from_type, static_cast<const char*>(from) + done * size_of(from_type), block.data(), step);
    store_from_double(to_type, block.data(), static_cast<char*>(to) + done * size_of(to_type), step);
  }
}

}  // namespace weft
