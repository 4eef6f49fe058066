#pragma once

// The schedules that ship with Weft. `generator_names` lists the pipelines, and <weft/workload.h> describes one.

#include <weft/schedule.h>

#include <string>
#include <vector>

namespace weft {

struct NamedSchedule {
  std::string name;  ///< What reports call it.
  ScheduleFile file;
};

/// The files that ship for a pipeline: those in its `order` file, the best first, and then any others.
std::vector<NamedSchedule> shipped_schedules(const std::string& pipeline);

/// Those of them that apply. The first is the default. Throws if none applies.
std::vector<NamedSchedule> applicable_schedules(const std::string& pipeline, const ScheduleContext& context);

/// `name` is a shipped schedule's name, "default", or a file's path.
NamedSchedule find_schedule(const std::string& pipeline, const std::string& name, const ScheduleContext& context);

}  // namespace weft
