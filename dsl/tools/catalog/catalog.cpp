#include <weft/catalog.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/support/location.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Relative to the runtime library, since the program may be someone else's, such as Python.
fs::path folder_of(const std::string& pipeline) {
  return runtime_library().parent_path().parent_path() / "share/weft/schedules" / pipeline;
}

std::vector<std::string> shipped_names(const std::string& pipeline) {
  std::set<std::string> unlisted;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(pipeline), missing)) {
    if (entry.path().extension() == ".sched") unlisted.insert(entry.path().stem());
  }
  std::vector<std::string> names;
  std::ifstream order(folder_of(pipeline) / "order");
  for (std::string name; order >> name;) {
    if (unlisted.erase(name) > 0) names.push_back(name);
  }
  names.insert(names.end(), unlisted.begin(), unlisted.end());
  return names;
}

NamedSchedule read_shipped(const std::string& pipeline, const std::string& name) {
  return {name, ScheduleFile::read(fs::canonical(folder_of(pipeline)) / (name + ".sched"))};
}

}  // namespace

std::vector<NamedSchedule> shipped_schedules(const std::string& pipeline) {
  std::vector<NamedSchedule> schedules;
  for (const std::string& name : shipped_names(pipeline)) schedules.push_back(read_shipped(pipeline, name));
  return schedules;
}

std::vector<NamedSchedule> applicable_schedules(const std::string& pipeline, const ScheduleContext& context) {
  std::vector<NamedSchedule> schedules = shipped_schedules(pipeline);
  std::erase_if(schedules, [&](const NamedSchedule& schedule) { return !schedule.file.applies(context); });
  if (schedules.empty())
    throw Error(Error::bad_argument, fmt::format("no schedule ships for {} on this target and type", pipeline),
                "name a file of your own");
  return schedules;
}

NamedSchedule find_schedule(const std::string& pipeline, const std::string& name, const ScheduleContext& context) {
  if (name == "default") return {name, applicable_schedules(pipeline, context).front().file};
  const std::vector<std::string> names = shipped_names(pipeline);
  if (std::ranges::count(names, name) > 0) return read_shipped(pipeline, name);
  if (name.find_first_of("./") != std::string::npos || fs::exists(name)) return {name, ScheduleFile::read(name)};
  throw Error(Error::bad_argument,
              fmt::format("'{}' is neither a file nor a schedule that ships for {}", name, pipeline),
              suggest(name, names, "shipped schedules"));
}

}  // namespace weft
