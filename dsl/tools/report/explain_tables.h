#pragma once

#include <weft/explanation.h>

#include <string>
#include <vector>

#include "dsl/tools/report/text.h"

namespace weft::report {

/// The sections of an explanation, for the terminal and for the page alike.
std::vector<Table> tables_of(const Explanation& explanation);

/// As in "64×66". Trailing extents of 1 are left out, down to two.
std::string format_extents(const Region& region);

}  // namespace weft::report
