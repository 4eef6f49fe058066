#pragma once

#include <weft/schedule.h>
#include <weft/signature.h>

#include <vector>

#include "dsl/tools/measure/sizes.h"

namespace weft {

/// Returns the sizes at which a schedule is most likely to be wrong, the smallest first: all ones, small primes, one
/// under and one over each tile, a whole tile, a single row and column, and two tiles with a remainder. Where the
/// output is smaller than the input by a margin, the input is enlarged by that margin. Fixed extents stay as they are.
/// Like the functions below, it expects a pipeline that has an algorithm.
std::vector<Size> awkward_sizes(const PipelineInterface& pipeline, const Schedule& schedule);

/// Returns sizes to try when `size` is rejected, the nearest first. Their extents are multiples of the schedule's
/// tiles, and of the constants in its bounds, in the algorithm's requirements or in the kernel's signature. The last
/// ones lie around the estimates.
std::vector<Size> nearby_sizes(const PipelineInterface& pipeline, const Schedule& schedule, const Signature& signature,
                               const Size& size);

/// Whether those constants name each extent of a size, but for its channels and its batch.
bool is_named_size(const PipelineInterface& pipeline, const Schedule& schedule, const Signature& signature,
                   const Size& size);

}  // namespace weft
