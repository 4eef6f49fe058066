#pragma once

#include <weft/report.h>

#include <string>

namespace weft::report {

/// Three digits or more, as in "6.00", "36.1" and "7380".
std::string format_operations(double operations);

}  // namespace weft::report
