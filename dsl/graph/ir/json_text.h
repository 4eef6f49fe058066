#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace weft::graph {

constexpr int graph_file_version = 1;

/// Reads a JSON file. Bad syntax, a repeated key and deep nesting are Errors. The words NaN, Infinity and -Infinity,
/// which Python writes, become the strings that `non_finite` knows.
nlohmann::json read_json(const std::filesystem::path& path);

/// A string in JSON's syntax. Throws unless it is UTF-8.
std::string json_string(const std::string& text);

/// A number in JSON's syntax that reads back as a float, or else "inf", "-inf" or "nan" with the quotes.
std::string json_number(double value);

/// The number that the string "inf", "-inf" or "nan" stands for.
std::optional<double> non_finite(std::string_view text);

}  // namespace weft::graph
