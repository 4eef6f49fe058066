#include "runtime/program/pooled_memory.h"

#include <HalideRuntime.h>
#include <weft/memory.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/pool.h"
#include "runtime/host/host_pool.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft {

PooledMemory::PooledMemory(std::size_t bytes, Device device, Stream stream) : device_(device), stream_(stream) {
  if (bytes == 0) return;
  if (device == Device::cuda) {
    address_ = cuda::acquire(bytes, stream);
    return;
  }
  address_ = halide_malloc(nullptr, bytes);
  if (address_ == nullptr)
    fail(Error::memory_limit, "out of memory: the graph needs {} bytes at once, but {}", bytes, describe_memory());
}

PooledMemory::~PooledMemory() {
  if (address_ == nullptr) return;
  if (device_ == Device::cpu) {
    halide_free(nullptr, address_);
  } else {
    cuda::clean_up([&](const cuda::Driver&) { cuda::release(address_, stream_); });
  }
}

Tensor pooled_tensor(DType type, const Shape& shape, Device device) {
  constexpr std::size_t page = 4096;
  constexpr std::size_t large = std::size_t{2} << 20;
  static std::atomic<std::size_t> count = 0;
  // An empty tensor has an address too.
  const std::size_t bytes = std::max<std::size_t>(checked_bytes(type, shape), 1);
  const bool is_skewed = device == Device::cpu && bytes >= large;
  auto memory = std::make_shared<PooledMemory>(bytes + (is_skewed ? page : 0), device, nullptr);
  std::byte* data = memory->data() + (is_skewed ? count++ * page_skew % page : 0);
  return Tensor::wrap(data, type, shape, dense_strides(shape), device, std::move(memory));
}

void release_idle_memory() {
  release_idle_host_memory();
  cuda::release_idle_blocks();
}

}  // namespace weft
