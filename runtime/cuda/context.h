#pragma once

#include <weft/device.h>

#include <cstdint>
#include <optional>

/// Chooses the CUDA context that Weft works in. The library uses the primary context of one GPU: the GPU whose context
/// is current when Weft first needs one, or else GPU 0. A bundle uses whatever context is current.
namespace weft::cuda {

using Context = struct ContextTag*;

/// Makes Weft's context current on this thread, and restores the caller's when it ends. Each call of a `Function` of
/// the driver opens one. A nested scope costs nothing, so a series of calls should share an outer one.
class ContextScope {
 public:
  /// In a bundle, `device` is the GPU to use if no context is current, and a current context on another GPU is refused.
  /// Without `device`, a thread uses the GPU that it used last.
  explicit ContextScope(std::optional<int> device = {});
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool is_outermost_ = false;
  bool has_pushed_ = false;
};

/// Settles the library's GPU before its first use, without opening the driver. A worker takes its host's in this way.
void keep_to_device(int ordinal);

/// Marks this copy of the runtime as part of a bundle, which uses the caller's context.
void follow_callers_context();

/// The context that a ContextScope makes current.
Context current_context();

/// The key for caches of modules and memory. Unlike a context's handle, it is never reused, even after a reset.
std::uint64_t context_id();

/// The GPU of Weft's context. This creates no context, and does not fix the library's choice of GPU.
int current_device();

struct DeviceFacts {
  GpuInfo info;
  std::uint32_t block_shared_bytes = 0;  ///< The most that a kernel may ask for.
  std::int64_t bus_address = 0;          ///< It is the same in every process, as the ordinal is not.
  std::size_t memory_bytes = 0;
};

const DeviceFacts& device_facts();

}  // namespace weft::cuda
