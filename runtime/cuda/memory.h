#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <cstddef>
#include <memory>

namespace weft::cuda {

/// Allocates memory on the GPU, aligned to 256 bytes. `get()` is the device address.
std::shared_ptr<void> allocate(std::size_t bytes);

/// Copies between any two devices. The copy is complete on return.
void copy(void* to, Device to_device, const void* from, Device from_device, std::size_t bytes);

/// Queues a device-to-device copy as a kernel. The size and both addresses must be multiples of 16 bytes. It reaches
/// the memory's bandwidth, which the driver's own copy does not in a CUDA graph.
void copy_by_kernel(void* to, const void* from, std::size_t bytes, Stream stream);

/// Copies pageable host memory to the GPU in a stream, and does not wait. The source may change once this returns.
void queue_upload(void* to, const void* from, std::size_t bytes, Stream stream);

}  // namespace weft::cuda
