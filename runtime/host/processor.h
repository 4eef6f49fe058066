#pragma once

#include <string>

/// CPU feature detection. Features have the names that Halide's target strings give them.
namespace weft {

/// A feature of a Halide target string that this processor or its operating system lacks, or "" if there is none.
std::string missing_feature(const std::string& target);

/// Whether this is a feature of the host's architecture that Weft cannot detect, and so always reports as missing.
bool is_undetectable(const std::string& feature);

}  // namespace weft
