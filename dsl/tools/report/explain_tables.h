#pragma once

#include <weft/explanation.h>
#include <weft/report.h>

#include <string>
#include <vector>

namespace weft::report {

/// The sections of an explanation, for the terminal and for the page alike.
std::vector<Table> tables_of(const Explanation& explanation);

/// As in "64×66". Trailing extents of 1 are left out, but the first two are always kept.
std::string format_extents(const Region& region);

/// At least three digits, as in "6.00", "36.1" and "7380".
std::string format_operations(double operations);

}  // namespace weft::report
