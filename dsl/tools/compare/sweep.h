#pragma once

#include <weft/compare.h>

namespace weft {

/// One schedule under one combination of a sweep's values.
struct Contender {
  Workload workload;
  NamedSchedule schedule;
  ComparedSchedule result;
  std::optional<Kernel> kernel;
};

/// Contenders that compute the same outputs, and so share their inputs and a reference.
using Contest = std::vector<Contender>;

/// A contest for each combination of the generator's parameters and scalars, and in it a contender for each schedule
/// and each combination of that schedule's `param`s.
std::vector<Contest> expand_sweep(const Workload& workload, const std::vector<ScheduleChoice>& schedules,
                                  const Sweep& sweep);

}  // namespace weft
