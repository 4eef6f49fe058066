#include <fmt/format.h>
#include <weft/report.h>

#include <array>

namespace weft {

std::string format_seconds(double seconds) {
  const auto [value, unit] = seconds >= 1      ? std::pair(seconds, "s")
                             : seconds >= 1e-3 ? std::pair(seconds * 1e3, "ms")
                                               : std::pair(seconds * 1e6, "µs");
  return fmt::format("{:.{}f} {}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2, unit);
}

std::string format_bytes(double bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 || bytes >= 100 ? 0 : bytes >= 10 ? 1 : 2, units[unit]);
}

std::string format_count(double count) {
  if (count >= 1e15) return fmt::format("{:.3e}", count);
  std::string digits = fmt::format("{:.0f}", count);
  for (int at = static_cast<int>(digits.size()) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace weft
