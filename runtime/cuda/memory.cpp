#include "runtime/cuda/memory.h"

#include <cstring>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/pool.h"

namespace weft::cuda {

std::shared_ptr<void> allocate(std::size_t bytes) { return {allocate_from_driver(bytes), free_to_driver}; }

void copy(void* to, Device to_device, const void* from, Device from_device, std::size_t bytes) {
  if (bytes == 0) return;
  if (to_device == Device::cpu && from_device == Device::cpu) {
    std::memmove(to, from, bytes);
    return;
  }
  if (to_device == Device::cpu) {
    driver().copy_to_host(to, from, bytes);
  } else if (from_device == Device::cpu) {
    driver().copy_to_device(to, from, bytes);
  } else {
    copy_async(to, from, bytes, nullptr);
  }
  // Even a blocking copy to the GPU returns as soon as its source has been staged.
  synchronize();
}

void copy_async(void* to, const void* from, std::size_t bytes, Stream stream) {
  driver().copy_on_device_async(to, from, bytes, stream);
}

}  // namespace weft::cuda
