#pragma once

// What the text and JSON forms of the results share.

#include <weft/report.h>

#include <nlohmann/json.hpp>
#include <string>

namespace weft::report {

using Json = nlohmann::ordered_json;

/// Indented text with a last line end. Bytes that are not UTF-8, as a file's name may have, are replaced.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// As in "1 kernel" and "2 kernels".
inline std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace weft::report
