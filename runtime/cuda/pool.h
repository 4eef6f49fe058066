#pragma once

#include <weft/device.h>

#include <cstddef>

namespace weft::cuda {

/// Lends scratch memory on the GPU to work that is queued in `stream`. A warm call allocates nothing.
/// A block that is lent while the stream is being captured belongs to that graph until the graph dies.
void* acquire(std::size_t bytes, Stream stream);

/// Gives a block back. Work already queued in `stream`, the one it was acquired for, may still use it.
void release(void* block, Stream stream);

/// Waits for the GPU and frees the blocks that are not in use.
void trim_pool();

}  // namespace weft::cuda
