#pragma once

#include <weft/dispatch.h>

namespace weft {

/// Writes a tuned schedule into `options.schedules` for each kernel of the graph that has none there. A winner is found
/// in the cache on disk, or else searched for at these values of the symbols. If that fails, it warns and writes the
/// planned one. It leaves out kernels that write a state on CUDA.
void tune_groups(const Graph& rewritten, const DimValues& dims, const GraphOptions& options, double seconds);

}  // namespace weft
