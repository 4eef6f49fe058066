#pragma once

#include <weft/device.h>

#include "runtime/tensor/index_range.h"

/// Checks of indices that lie on the GPU. A small kernel notes a fault in host memory, where a later wait finds it, so
/// a check neither copies nor waits, and a CUDA graph can capture it.
namespace weft::cuda {

/// Allocates what checks in the current context need, which could not be done during a capture.
void prepare_index_checks();

/// Queues a check of a view on the GPU. Throws instead if it sees that an earlier one of this thread's failed.
void queue_index_check(const void* indices, const Shape& shape, const Shape& strides, const IndexRange& range,
                       Stream stream);

/// For a thread that has waited for `stream`: throws, once, the Error of a check that has failed. It must be one that
/// this thread queued, or one in that stream unless it is the default one, or one in a captured graph.
void report_index_faults(Stream stream);

/// Waits for the stream, and so reports, if anything in the current context has checks.
void wait_for_index_checks(Stream stream);

}  // namespace weft::cuda
