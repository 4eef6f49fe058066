#pragma once

#include <weft/compile.h>

#include <chrono>
#include <string>

#include "dsl/tools/explain/explain.h"

namespace weft::tune {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// What kernels run on.
struct Processor {
  std::string name;  ///< As in "AMD EPYC, 8 threads" or "NVIDIA H100".
  Machine machine;
};

Processor find_processor(Target::Api api);

/// The call that is to be made fast.
struct Task {
  Algorithm algorithm;
  Target target;
  Tensors inputs;  ///< On the CPU, with the scalars, and as `shape_only` any output whose size is free.
  Processor processor;
  int interleaved_channels = 0;

  Problem problem() const;
  ScheduleContext context() const { return schedule_context(algorithm, target, {}, interleaved_channels); }
  Schedule evaluate(const std::string& text) const;
  /// As in "input f32[512, 512], gain 2".
  std::string describe_arguments() const;
  /// A schedule under a comment that gives the machine, the size and the time, which is 0 if none was taken.
  std::string file_of(const std::string& schedule, double seconds, const std::string& size = "") const;
};

}  // namespace weft::tune
