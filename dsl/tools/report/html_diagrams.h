#pragma once

// Pictures of one schedule, as HTML.

#include <string>

#include "dsl/tools/explain/explanation.h"

namespace weft::cli {

/// Inputs and Funcs as boxes, with an arrow from each to those that read it.
std::string pipeline_diagram(const Explanation& explanation);

/// A tile of the output, inside the regions that it needs of the Funcs before it.
std::string tile_diagram(const Explanation& explanation);

std::string loop_listing(const Explanation& explanation);

}  // namespace weft::cli
