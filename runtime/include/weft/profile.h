#pragma once

#include <weft/kernel.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

/// Where the time and memory of one launch go.
struct Profile {
  struct Entry {
    std::string name;  ///< A Func with loops of its own, or else something like "allocating".
    bool is_func = false;
    double seconds = 0;
    double threads = 0;             ///< The mean number that were at work.
    std::uint64_t heap_bytes = 0;   ///< The most at one time, over all threads.
    std::uint64_t stack_bytes = 0;  ///< On each thread.
    double allocations = 0;         ///< From the heap.
  };
  std::vector<Entry> entries;
  double seconds = 0;  ///< With the profiler's own cost.
  std::uint64_t heap_bytes = 0;
  int runs = 0;
  /// The Funcs that have no entry, since they are inlined or run inside another's GPU kernel. `run` fills it in.
  std::vector<std::string> merged;
};

/// Launches a kernel for about `seconds`, and samples what it is doing. Its target must have the feature `profile`.
/// No other such kernel may be running.
Profile profile_kernel(const Kernel& kernel, const Tensors& arguments, double seconds);

/// Whether some call of this kernel has run its guarded variant, which serves the sizes that the tiles do not fit.
bool has_run_guarded(const Kernel& kernel);

}  // namespace weft
