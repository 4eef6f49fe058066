#pragma once

#include <string>

/// From compute capability 9.0 a kernel may start while the one before it in the stream finishes, if it waits for that
/// before it touches memory. That hides most of a launch, which is most of a brief kernel's time.
namespace weft::cuda {

/// While this lives, Halide's kernels that the calling thread loads get that wait, and those that it launches start
/// early. So a kernel that is ever launched under one must be loaded under one, by its first launch.
class EarlyStart {
 public:
  EarlyStart();
  EarlyStart(const EarlyStart&) = delete;
  EarlyStart& operator=(const EarlyStart&) = delete;
  ~EarlyStart();
};

/// Whether the calling thread has an EarlyStart, on a GPU that allows it.
bool starts_early();

/// Gives each kernel in Halide's PTX the wait.
std::string with_waits(std::string ptx);

}  // namespace weft::cuda
