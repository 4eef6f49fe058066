#pragma once

#include <weft/algorithm.h>
#include <weft/target.h>

#include <cstdint>
#include <string>

namespace weft::test {

/// The text of a schedule file with a directive on each line, the same for the same seed. Most are legal, and their
/// factors are small so that they compile quickly. Some are refused, and some rule sizes out.
std::string random_schedule(const Algorithm& algorithm, const Target& target, std::uint64_t seed);

}  // namespace weft::test
