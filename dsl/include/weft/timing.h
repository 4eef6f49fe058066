#pragma once

// Times kernels and other work. A sampler takes one measurement, and `time_interleaved` takes many.

#include <weft/kernel.h>
#include <weft/program.h>

#include <cstddef>
#include <functional>
#include <vector>

namespace weft {

/// Does some work once or several times, and returns the seconds that once took.
using Sampler = std::function<double()>;

/// Times work on the host by the clock. Quick work is repeated within a sample.
Sampler host_sampler(std::function<void()> work);

/// Times work on the GPU by replaying a CUDA graph of it.
Sampler graph_sampler(const std::function<void(Stream)>& work);

/// Times launches on prepared arguments. Launch the kernel once first, so that nothing is compiled or allocated.
Sampler kernel_sampler(const Kernel& kernel, const Tensors& arguments);

/// Times a plain copy that reads and writes `bytes` in all, on all the pool's threads or on the GPU.
Sampler copy_sampler(std::size_t bytes, Device device);

struct Timing {
  double seconds = 0;  ///< The median.
  double spread = 0;   ///< The distance between the quartiles, over the median.
  int samples = 0;
};

Timing summarise(std::vector<double> samples);

/// Takes samples in turn, so that a change in the machine's speed falls on all alike, until each has had its seconds.
std::vector<Timing> time_interleaved(const std::vector<Sampler>& samplers, double seconds_each);

/// Launches a kernel on prepared arguments, calls `take_outputs`, and returns the time of a launch. The first launch
/// pays for page faults and perhaps for compiling, so a quick kernel is then timed again. That changes the outputs of a
/// kernel that reads what it has written.
double time_run(const Kernel& kernel, const Tensors& arguments, const std::function<void()>& take_outputs);

/// The same for a Program, whose first launch is never the one timed. The later ones update its states again.
double time_run(const Program& program, const Tensors& arguments, const std::function<void()>& take_outputs);

}  // namespace weft
