#pragma once

#include <weft/report.h>

#include <string>
#include <string_view>

namespace weft::report {

/// Three digits or more, as in "6.00", "36.1" and "7380".
std::string format_operations(double operations);

/// The number of characters.
std::size_t width_of(std::string_view utf8);

}  // namespace weft::report
