#pragma once

#include <weft/argument_files.h>

#include <nlohmann/json.hpp>
#include <string>

namespace weft::report {

using Json = nlohmann::ordered_json;

/// Indented text with a last line end. Bytes that are not UTF-8, as a file's name may have, are replaced.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// Each output's type and shape, by name.
Json outputs_json(const OutputFiles& files, const Tensors& tensors);

}  // namespace weft::report
