#pragma once

#include <weft/dim.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

/// A factor of a Dim that divides and rounds down. The divisor is at least 2 and no coefficient of the dividend is
/// negative, so a quotient is never negative, and never falls as a symbol grows.
struct Quotient {
  Dim dividend;
  std::int64_t divisor = 1;
};

/// What a quotient's text has between its dividend and its divisor, and no symbol's name has.
inline constexpr std::string_view quotient_sign = "//";
/// How deeply brackets may nest in the text of a Dim.
inline constexpr int max_brackets = 32;

inline bool is_quotient(const std::string& factor) { return factor.find(quotient_sign) != std::string::npos; }

/// Takes apart a factor from `Dim::terms()`. It gives nothing for a symbol.
std::optional<Quotient> as_quotient(const std::string& factor);

/// Rounds down, where C++ rounds towards 0. The divisor is positive.
inline std::int64_t floor_quotient(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace weft
