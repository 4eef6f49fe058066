#pragma once

#include <weft/schedule.h>

#include <string>
#include <vector>

namespace weft::cli {

struct NamedSchedule {
  std::string name;
  ScheduleFile file;
};

/// The files that ship for a pipeline: those in its `order` file, the best first, and then any others.
std::vector<NamedSchedule> shipped_schedules(const std::string& pipeline);

/// Those of them that apply. The first is the default.
std::vector<NamedSchedule> applicable_schedules(const std::string& pipeline, const ScheduleContext& context);

/// A file's path, a shipped variant's name, or "default".
NamedSchedule find_schedule(const std::string& pipeline, const std::string& name, const ScheduleContext& context);

}  // namespace weft::cli
