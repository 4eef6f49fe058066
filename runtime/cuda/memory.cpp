#include "runtime/cuda/memory.h"

#include <cstring>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/pool.h"

namespace weft::cuda {
namespace {

/// Each thread moves 16 bytes.
constexpr const char* copy_ptx = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from, .param .u64 bytes) {
  .reg .u32 block, threads, thread;
  .reg .u64 offset, word, low, high;
  .reg .pred past;
  mov.u32 block, %ctaid.x;
  mov.u32 threads, %ntid.x;
  mov.u32 thread, %tid.x;
  cvt.u64.u32 offset, thread;
  mad.wide.u32 offset, block, threads, offset;
  shl.b64 offset, offset, 4;
  ld.param.u64 word, [bytes];
  setp.ge.u64 past, offset, word;
  @past ret;
  ld.param.u64 word, [from];
  add.u64 word, word, offset;
  ld.global.nc.v2.u64 {low, high}, [word];
  ld.param.u64 word, [to];
  add.u64 word, word, offset;
  st.global.v2.u64 [word], {low, high};
  ret;
})";

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  const ContextScope scope;
  return {allocate_from_driver(bytes), [context = context_id()](void* address) {
            // If the context was reset, the memory is already freed, and its address may belong to another allocation.
            clean_up([&](const Driver&) {
              if (context_id() == context) free_to_driver(address);
            });
          }};
}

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
    driver().copy_on_device_async(to, from, bytes, nullptr);
  }
  // Even a blocking copy to the GPU returns as soon as its source has been staged.
  synchronize();
}

void queue_upload(void* to, const void* from, std::size_t bytes, Stream stream) {
  driver().copy_to_device_async(to, from, bytes, stream);
}

void copy_by_kernel(void* to, const void* from, std::size_t bytes, Stream stream) {
  const KernelFunction kernel = own_function(copy_ptx, "copy");
  constexpr unsigned threads = 256;
  const LaunchConfig config{
      .blocks = {static_cast<unsigned>(bytes / 16 / threads + 1), 1, 1}, .threads = {threads, 1, 1}, .stream = stream};
  const void* const arguments[] = {&to, &from, &bytes};
  driver().launch(&config, kernel, arguments, nullptr);
}

}  // namespace weft::cuda
