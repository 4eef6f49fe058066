#pragma once

#include <functional>
#include <string>

namespace weft {

/// How some work in a child process ended.
struct Ending {
  std::string result;
  std::string failure;            ///< A crash or a hang. Empty if the work returned.
  const void* address = nullptr;  ///< What a crash tried to read or write.
  bool hung = false;
};

/// Runs kernels in a child process, in which what they allocate starts poisoned. Throws what the work throws.
/// No kernel may be running on another thread, and the work cannot use a GPU driver that this process has opened.
Ending run_contained(const std::function<std::string()>& work, int seconds);

}  // namespace weft
