#include "dsl/graph/ir/json_text.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "runtime/support/fail.h"

namespace weft::graph {

std::string json_string(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    fail(Error::bad_file, "{:?} is not valid UTF-8", text);
  }
}

std::string json_number(double value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::optional<double> non_finite(std::string_view text) {
  using Limits = std::numeric_limits<double>;
  if (text == "nan") return Limits::quiet_NaN();
  if (text == "inf" || text == "-inf") return text == "inf" ? Limits::infinity() : -Limits::infinity();
  return std::nullopt;
}

}  // namespace weft::graph
