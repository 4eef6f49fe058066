#pragma once

#include <weft/device.h>

#include "runtime/cuda/matrix_package.h"

namespace weft::matrix {

/// Queues one of a package's kernels, which is loaded on first use. A persistent one gets no more clusters than the GPU
/// holds at once. The kernel's parameters are at `arguments` and `maps`.
void launch_image(const Package& package, const Variant& variant, long long clusters, const void* arguments,
                  const void* maps, Stream stream);

}  // namespace weft::matrix
