#pragma once

#include <HalideRuntime.h>

#include "runtime/cuda/driver.h"
#include "runtime/kernel/call_context.h"

// Halide's header does not declare it.
extern "C" int halide_cuda_get_stream(void* user_context, void* context, void** stream);

/// For the functions that generated code calls.
namespace weft::cuda {

/// Asks Halide, so as to honour any hook that a program has set for its own pipelines.
inline Stream current_stream(void* user_context) {
  Stream stream = nullptr;
  halide_cuda_get_stream(user_context, current_context(), &stream);
  return stream;
}

/// Exceptions cannot pass through generated code, so they become Halide's errors.
template <class Action>
int report_failure(void* user_context, const Action& action) noexcept {
  return CallContext::guard(user_context, halide_error_code_gpu_device_error, action);
}

}  // namespace weft::cuda
