#pragma once

#include <weft/kernel.h>
#include <weft/profile.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "runtime/kernel/manifest.h"

namespace weft {

/// What a kernel's fast variant returns, before it has written anything, when a buffer is smaller than its tiles.
inline constexpr int needs_guarded_variant = -7001;
/// What a kernel compiled only for short sums returns, before it has written anything, when a sum is too long for it.
inline constexpr int needs_long_variant = -7002;

/// Callbacks from the compiler, for the things that the runtime cannot do itself.
struct KernelHooks {
  /// Gives the variant with every tail guarded. Called at most once successfully, when a size first needs it.
  std::function<Kernel()> guarded;
  /// Gives the variant that computes long sums in blocks. It is called in the same way.
  std::function<Kernel()> long_sums;
  /// Sees a failed call's `halide_error_code_t` and message, and may throw a better Error than the plain one.
  std::function<void(int code, const std::string& message)> diagnose;
  /// Whether a launch may read its outputs' previous contents. If so, `prepare` zeroes the outputs that it allocates.
  bool reads_outputs = false;
};

/// Loads kernel.so and manifest.json. The folder may be deleted afterwards.
Kernel load_kernel(const std::filesystem::path& folder, KernelHooks hooks = {});

/// A kernel whose `_argv` functions are already linked into the program. `guarded` may be null.
Kernel linked_kernel(const Manifest& manifest, int (*entry)(void**), int (*guarded)(void**));

class CallBinding;
/// Runs a call whose arguments have been checked.
using Launcher = std::function<void(const CallBinding& binding, Stream stream)>;

/// A kernel that checks and lays out its arguments as usual, and then calls `launcher` to do the work.
Kernel delegating_kernel(const Manifest& manifest, Launcher launcher);

const Manifest& manifest_of(const Kernel& kernel);

/// `Kernel::prepare`, with a label in place of an argument's name in messages, such as "b (weights.npy)".
Tensors prepare_arguments(const Kernel& kernel, const Tensors& given, const std::map<std::string, std::string>& labels,
                          const Allocator& allocator = nullptr);

/// Compiles the guarded variant now, so that its errors are reported and a later call finds it in the cache.
Kernel compile_guarded_variant(const Kernel& kernel);

/// Compiles and loads the guarded variant now, so that no call has to.
void load_guarded_variant(const Kernel& kernel);

/// Compiles the variant for long sums, if the kernel has one, so that a later call finds it in the cache.
void compile_long_variant(const Kernel& kernel);

/// Has CUDA's driver compile the kernel's PTX now, and runs nothing. Other processes then find it in the driver's
/// cache.
void load_device_code(const Kernel& kernel);

/// Whether some call of this kernel has had to load a variant.
bool has_run_variant(const Kernel& kernel);

}  // namespace weft
