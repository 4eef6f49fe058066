#pragma once

#include <weft/error.h>
#include <weft/json.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace weft {

/// The error for a fault in a JSON document: a `bad_file` that starts with `file`, or a `bad_argument` if that is
/// empty.
Error json_error(const std::string& file, const std::string& cause, const std::string& hint = "");

/// Parses a document for `JsonField`. Bad syntax is an Error that gives its line and column.
nlohmann::json parse_json(std::string_view text, const std::string& file, const JsonOptions& options);

}  // namespace weft
