#pragma once

#include <weft/algorithm.h>
#include <weft/kernel.h>
#include <weft/schedule.h>

#include <map>
#include <string>

// Schedules that Halide holds, as schedule files. Each is for the target that the algorithm was built for.

namespace weft {

/// The `requires` statement of a file for this target, and an empty line.
std::string requirement_of(const Target& target);

/// The text of the schedule that a generator gives itself, with the `fast_math();` that plain Halide implies.
/// It names a tail strategy only where Halide's differs from Weft's. Comments name what had to be left out.
std::string export_own_schedule(const Algorithm& algorithm);

/// The same, parsed.
ScheduleFile own_schedule(const Algorithm& algorithm);

struct AutoscheduleOptions {
  std::string name;                     ///< Adams2019, Mullapudi2016, Li2018 or Anderson2021.
  std::map<std::string, Shape> shapes;  ///< Of the inputs and outputs. If empty, the generator's estimates are used.
  Tensors scalars;                      ///< Those that it lacks take their estimates or defaults.
  int parallelism = 0;                  ///< By default the thread count, or the GPU's multiprocessors.
  int beam_size = 0;                    ///< For Adams2019 and Anderson2021, whose own is 32. 1 is a greedy search.
};

/// The text of the schedule that one of Halide's autoschedulers gives.
std::string export_autoschedule(const Algorithm& algorithm, const AutoscheduleOptions& options);

/// The same as a value. It opens with `fast_math();`.
Schedule autoschedule(const Algorithm& algorithm, const AutoscheduleOptions& options);

}  // namespace weft
