#pragma once

#include <string>

namespace weft {

/// A feature of a Halide target string that this processor or its operating system lacks, or "" if there is none.
std::string missing_feature(const std::string& target);

}  // namespace weft
