#pragma once

#include <weft/device.h>

#include "runtime/tensor/index_range.h"

/// Bounds checks for indices in GPU memory. A small kernel records a fault in host memory, where a later
/// synchronisation finds it. So a check neither copies nor waits, and a CUDA graph can capture it.
namespace weft::cuda {

/// Allocates what checks in the current context need, which could not be done during a capture.
void prepare_index_checks();

/// Queues a check of a view on the GPU. Throws instead if one of this thread's earlier checks is known to have failed.
void queue_index_check(const void* indices, const Shape& shape, const Shape& strides, const IndexRange& range,
                       Stream stream);

/// Throws, once, the Error of a failed check. Call it after waiting for `stream`. It reports checks that this thread
/// queued, checks in that stream unless it is the default one, and checks in captured graphs.
void report_index_faults(Stream stream);

/// If the current context has index checks, waits for the stream and throws the Error of any that failed.
void wait_for_index_checks(Stream stream);

}  // namespace weft::cuda
