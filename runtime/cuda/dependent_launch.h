#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "runtime/cuda/matrix_arguments.h"

/// Programmatic dependent launch (PDL). From compute capability 9.0, a kernel may start while the previous one in its
/// stream finishes, provided that it waits for that kernel before it touches memory. This hides most of the launch
/// latency, which dominates the time of a short kernel.
namespace weft::cuda {

/// While this lives, the Halide kernels that this thread loads get the wait, and those that it launches use PDL. Halide
/// loads a kernel at its first launch, so a kernel that is ever launched in such a scope must first be launched in one.
class DependentLaunchScope {
 public:
  DependentLaunchScope();
  DependentLaunchScope(const DependentLaunchScope&) = delete;
  DependentLaunchScope& operator=(const DependentLaunchScope&) = delete;
  ~DependentLaunchScope();

  /// Has the next kernel fetch a range into the L2 cache while it waits. That cache is coherent, so this is safe
  /// whatever writes the range. Ranges past `ReadAhead::most` are left out.
  void read_ahead(std::span<const std::byte> range) const;
};

/// Whether the calling thread is in a DependentLaunchScope, on a GPU that supports PDL.
bool uses_dependent_launch();

/// Inserts `griddepcontrol.wait` and `griddepcontrol.launch_dependents` at the start of each kernel in the PTX.
std::string with_grid_dependency_waits(std::string ptx);

/// Takes the ranges of this thread's scope, if it has any, and shares them among the first of this many blocks.
matrix::ReadAhead take_read_ahead(long long blocks);

/// Gives each kernel a ReadAhead as its last parameter, and the code that fetches it. The PTX has its waits already.
std::string with_read_ahead(std::string ptx);

}  // namespace weft::cuda
