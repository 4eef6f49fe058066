#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace weft {

/// The whole of `text` as a decimal number, or nothing if it is not one or does not fit the type. No locale applies,
/// "010" is ten, and neither spaces nor a plus sign are allowed. A floating-point type also takes "inf" and "nan".
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const std::from_chars_result result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace weft
