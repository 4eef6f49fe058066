// What the reader and the writer of graph files must agree on.

#pragma once

#include <limits>
#include <optional>
#include <string_view>

namespace weft::graph {

constexpr int graph_file_version = 1;

/// The number that the string "inf", "-inf" or "nan" stands for.
inline std::optional<double> non_finite(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  if (text == "nan") return Limits::quiet_NaN();
  if (text == "inf" || text == "-inf") return text == "inf" ? Limits::infinity() : -Limits::infinity();
  return std::nullopt;
}

}  // namespace weft::graph
