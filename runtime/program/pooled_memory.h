#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <cstddef>

namespace weft {

/// Large buffers start this many bytes apart within a page, to avoid 4K aliasing: a load waits for an earlier store
/// that has the same offset in another page.
inline constexpr std::size_t page_skew = 13 * 256;

/// Memory borrowed from a device's pool, aligned to 128 bytes. On a GPU it is for work in `stream`, which may still be
/// queued when the memory goes back.
class PooledMemory {
 public:
  /// If `bytes` is 0, nothing is allocated.
  PooledMemory(std::size_t bytes, Device device, Stream stream);
  PooledMemory(const PooledMemory&) = delete;
  PooledMemory& operator=(const PooledMemory&) = delete;
  ~PooledMemory();

  std::byte* data() const { return static_cast<std::byte*>(address_); }

 private:
  void* address_ = nullptr;
  Device device_;
  Stream stream_;
};

/// A dense tensor in pooled memory, for the default stream. Fresh pages can cost more than the kernel that fills them.
Tensor pooled_tensor(DType type, const Shape& shape, Device device);

}  // namespace weft
