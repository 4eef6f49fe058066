#pragma once

#include <fmt/format.h>
#include <weft/report.h>

#include "dsl/tools/report/json.h"

namespace weft::cli {

using report::Json;

inline void print_json(const Json& json) { fmt::print("{}\n", report::json_text(json)); }

inline void print_table(const std::vector<std::vector<std::string>>& rows, const std::string& alignment) {
  fmt::print("{}", to_string(Table{"", alignment, rows}));
}

}  // namespace weft::cli
