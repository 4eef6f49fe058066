#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& json);

/// Three digits and a unit, as in "1.25 ms".
std::string format_seconds(double seconds);

/// A whole number in groups of three digits, or with an exponent if it is very large.
std::string format_count(double count);

/// Three digits or more, as in "6.00", "36.1" and "7380".
std::string format_operations(double operations);

/// The number of characters.
std::size_t width_of(std::string_view utf8);

struct Table {
  std::string title;
  std::string alignment;  ///< An `l` or an `r` for each column.
  std::vector<std::vector<std::string>> rows;
  bool has_header = true;
};

/// Prints rows in aligned columns. `alignment` has an `l` or an `r` for each.
void print_table(const std::vector<std::vector<std::string>>& rows, const std::string& alignment);

}  // namespace weft::cli
