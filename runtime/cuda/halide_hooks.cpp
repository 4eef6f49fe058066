// Replacements for weak definitions in Halide's CUDA runtime, which would make a context of its own, use the default
// stream and go to the driver for every intermediate.

#include <HalideRuntimeCuda.h>

#include <cstdint>
#include <exception>
#include <utility>

#include "runtime/cuda/halide_modules.h"
#include "runtime/cuda/hook_support.h"
#include "runtime/cuda/pool.h"
#include "runtime/kernel/call_context.h"

using weft::cuda::current_stream;
using weft::cuda::report_failure;

extern "C" {

/// Halide would look for libcuda.so, which only the Toolkit installs, and which may be its stub.
void* halide_cuda_get_symbol(void* /*user_context*/, const char* name) {
  try {
    return weft::cuda::symbol_for_halide(name);
  } catch (const std::exception&) {
    return nullptr;
  }
}

int halide_default_cuda_acquire_context(void* user_context, void** context, bool create) {
  *context = nullptr;
  // Halide asks without `create` only to tear the context down, and the primary one is not Halide's.
  if (!create) return halide_error_code_success;
  return report_failure(user_context, [&] { *context = weft::cuda::current_context(); });
}

int halide_default_cuda_get_stream(void* user_context, void* /*context*/, void** stream) {
  *stream = weft::CallContext::stream_of(user_context);
  return halide_error_code_success;
}

/// The most shared memory that a block may have on this GPU, or 0 if the driver fails. Kernels ask before they launch.
int weft_cuda_shared_bytes() {
  try {
    return static_cast<int>(weft::cuda::device_facts().block_shared_bytes);
  } catch (const std::exception&) {
    return 0;
  }
}

int halide_cuda_device_malloc(void* user_context, halide_buffer_t* buffer) {
  if (buffer->device != 0) return halide_error_code_success;
  return report_failure(user_context, [&] {
    const weft::cuda::ContextScope scope;
    void* address = weft::cuda::acquire(buffer->size_in_bytes(), current_stream(user_context));
    buffer->device = reinterpret_cast<std::uintptr_t>(address);
    buffer->device_interface = halide_cuda_device_interface();
  });
}

int halide_cuda_device_free(void* user_context, halide_buffer_t* buffer) {
  if (buffer->device == 0) return halide_error_code_success;
  void* address = reinterpret_cast<void*>(std::exchange(buffer->device, 0));
  buffer->device_interface = nullptr;
  return report_failure(user_context, [&] {
    const weft::cuda::ContextScope scope;
    weft::cuda::release(address, current_stream(user_context));
  });
}

}  // extern "C"
