#pragma once

#include <weft/device.h>

#include <cstddef>

namespace weft::cuda {

/// Lends scratch memory on the GPU to work that is queued in `stream`. A warm call allocates nothing.
/// A block that is lent while the stream is being captured belongs to that graph until the graph dies.
void* acquire(std::size_t bytes, Stream stream);

/// Gives a block back. Work already queued in `stream` may still use it. A block that was not lent is freed.
void release(void* address, Stream stream);

/// Waits for a stream, then lets any stream or graph have the idle blocks that were kept for it.
void share_idle_blocks(Stream stream);

/// Frees the current context's idle blocks, except those that graphs own. An empty pool does not load the driver.
void release_idle_blocks();

/// Allocates outside the pool, which gives up its idle blocks if the GPU is full. Safe during a capture.
void* allocate_from_driver(std::size_t bytes);
void free_to_driver(void* address) noexcept;

}  // namespace weft::cuda
