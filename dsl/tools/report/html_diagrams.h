#pragma once

// Pictures of one schedule, as HTML.

#include <weft/explanation.h>

#include <string>

namespace weft::report {

/// The sections of a page that show one schedule: its pipeline, warnings, loop nest, tile and tables.
std::string schedule_sections(const Explanation& explanation);

}  // namespace weft::report
