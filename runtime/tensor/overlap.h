#pragma once

#include <weft/tensor.h>

#include <span>
#include <string_view>

struct halide_buffer_t;  // NOLINT(readability-identifier-naming): Halide's name.

namespace weft {

/// Whether two tensors have a byte in common. Views that interleave without touching, such as two bands of a matrix's
/// columns, do not. Strides that are too tangled to tell in a moment count as if they did.
bool share_memory(const Tensor& a, const Tensor& b);

/// A buffer of a call.
struct CallBuffer {
  std::string_view name;
  const Tensor* tensor;
  bool is_written;
};

/// Refuses a call in which a buffer that is written shares memory with any other. Reorders the buffers.
void check_no_overlap(std::span<CallBuffer> buffers);

/// The same for Halide's buffers, on the host and on a CUDA device. The first `inputs` of them are only read.
void check_no_overlap(std::span<const char* const> names, const halide_buffer_t* const* buffers, std::size_t inputs);

}  // namespace weft

/// That check for a pipeline that is compiled ahead of time. It reports to `halide_error`, and returns its code.
extern "C" int weft_check_no_overlap(void* user_context, int count, int inputs, const char* const* names,
                                     const halide_buffer_t* const* buffers);
