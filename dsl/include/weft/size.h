#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

/// A problem size: W×H or W×H×C for an image, M×N×K or B×M×N×K for a matrix product, and B×H×T×D for attention.
/// An empty size stands for the generator's estimates.
using Size = std::vector<std::int64_t>;

/// Reads text such as "640x480".
Size parse_size(const std::string& text);
std::string format_size(const Size& size);

}  // namespace weft
