#pragma once

#include <weft/algorithm.h>
#include <weft/schedule.h>
#include <weft/signature.h>

#include <vector>

#include "dsl/tools/measure/sizes.h"

namespace weft {

/// Returns the sizes at which a schedule is most likely to be wrong, the smallest first: all ones, small primes, one
/// under and one over each tile, a whole tile, a single row and column, and two tiles with a remainder. Where the
/// output is smaller than the input by a margin, the input is enlarged by that margin.
std::vector<Size> awkward_sizes(const Algorithm& algorithm, const Schedule& schedule);

/// Returns sizes to try when `size` is rejected, the nearest first. Their extents are multiples of the schedule's
/// tiles, and of the constant extents in the schedule or in the kernel's signature.
std::vector<Size> nearby_sizes(const Algorithm& algorithm, const Schedule& schedule, const Signature& signature,
                               const Size& size);

}  // namespace weft
