#pragma once

#include <string>

/// The one list of what processors can run. Features go by their names in Halide's target strings.
namespace weft {

/// A feature of a Halide target string that this processor or its operating system lacks, or "" if there is none.
std::string missing_feature(const std::string& target);

/// Whether a feature of this kind of processor is one that Weft cannot detect, and so counts as missing everywhere.
bool is_undetectable(const std::string& feature);

}  // namespace weft
