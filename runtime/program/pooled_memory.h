#pragma once

#include <weft/device.h>
#include <weft/tensor.h>

#include <cstddef>

namespace weft {

/// A load waits for an earlier store at the same offset in another page, so large buffers are set this much apart.
inline constexpr std::size_t page_skew = 13 * 256;

/// Memory on loan from a device's pool, aligned to 128 bytes. On a GPU it is for work in `stream`, which may still be
/// queued when the loan ends.
class PooledMemory {
 public:
  /// No bytes cost nothing.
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
