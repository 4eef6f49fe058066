#pragma once

// Pictures of one schedule, as HTML.

#include <string>

#include "dsl/tools/explain/explanation.h"

namespace weft::report {

/// The sections of a page that show one schedule: its pipeline, warnings, loop nest, tile and tables.
std::string schedule_sections(const Explanation& explanation);

}  // namespace weft::report
