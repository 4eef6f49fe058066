#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/signature.h>

#include <vector>

#include "dsl/tools/measure/sizes.h"

namespace weft {

/// The sizes at which a schedule is most likely to be wrong, the smallest first: all ones, small primes, one under and
/// over its tiles, a whole tile, a single row and column, and two tiles with a remainder. Where the output is smaller
/// than the input by a margin, the input is that much larger.
std::vector<Size> awkward_sizes(const Algorithm& algorithm, const Schedule& schedule);

/// Sizes that may be allowed where `size` is not, the nearest first. They are made of multiples of the schedule's tiles
/// and of the extents that it or the kernel's signature names.
std::vector<Size> nearby_sizes(const Algorithm& algorithm, const Schedule& schedule, const Signature& signature,
                               const Size& size);

}  // namespace weft
