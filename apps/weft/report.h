#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace weft::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& json);

/// Three digits and a unit, as in "1.25 ms".
std::string format_seconds(double seconds);

/// Prints rows in aligned columns. `alignment` has an `l` or an `r` for each.
void print_table(const std::vector<std::vector<std::string>>& rows, const std::string& alignment);

}  // namespace weft::cli
