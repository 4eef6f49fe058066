#pragma once

#include <weft/device.h>

#include <cstdint>
#include <optional>

/// Which CUDA context Weft works in. The library keeps to the primary context of one GPU: that of the context which is
/// current when it first needs one, or else the first. A bundle takes whatever context is current.
namespace weft::cuda {

using Context = struct ContextTag*;

/// Makes Weft's context current on this thread, and puts the caller's back when it ends. Each call of the driver has
/// one. Inside another it costs nothing, so a run of calls should share one.
class ContextScope {
 public:
  /// In a bundle, `device` is the GPU to take if no context is current, and a context on another is refused. Without
  /// it, a thread takes the GPU that it took last.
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

/// Says that this copy of the runtime is a bundle's.
void follow_callers_context();

/// The context that a ContextScope makes current.
Context current_context();

/// What to keep modules and memory by. Unlike a context's handle, it is never used again, even after a reset.
std::uint64_t context_id();

/// The GPU of that context. Asking creates no context, and settles nothing.
int current_device();

struct DeviceFacts {
  GpuInfo info;
  std::uint32_t block_shared_bytes = 0;  ///< The most that a kernel may ask for.
};

const DeviceFacts& device_facts();

}  // namespace weft::cuda
