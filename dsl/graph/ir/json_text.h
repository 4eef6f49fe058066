#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::graph {

constexpr int graph_file_version = 1;

/// A string in JSON's syntax. Throws unless it is UTF-8.
std::string json_string(const std::string& text);

/// A number in JSON's syntax that reads back as a float, or else "inf", "-inf" or "nan" with the quotes.
std::string json_number(double value);

/// The number that the string "inf", "-inf" or "nan" stands for.
std::optional<double> non_finite(std::string_view text);

}  // namespace weft::graph
