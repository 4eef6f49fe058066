#include "dsl/graph/dispatch/schedule_folder.h"

#include <weft/compile.h>

#include <set>

#include "dsl/graph/dispatch/compile.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr const char* extension = ".sched";

/// The names of the schedule files in a folder, which is made if it is missing.
std::set<std::string> open_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  std::set<std::string> names;
  if (!error) {
    for (fs::directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
      if (file->path().extension() == extension) names.insert(file->path().stem());
    }
  }
  if (error) fail("cannot use {} as a folder of schedules: {}", folder.string(), error.message());
  return names;
}

}  // namespace

std::set<std::string> present_schedules(const GraphOptions& options) {
  return options.schedules.empty() ? std::set<std::string>() : open_folder(options.schedules);
}

std::vector<GroupSchedule> settle_schedules(const std::vector<fusion::Group>& groups, const GraphOptions& options) {
  const fs::path& folder = options.schedules;
  const std::set<std::string> present = present_schedules(options);
  std::vector<GroupSchedule> schedules;
  std::set<std::string> settled, used;
  for (const fusion::Group& group : groups) {
    if (!group.algorithm || !settled.insert(group.kernel()).second) continue;
    const std::string& name = group.name;
    const fs::path path = folder / (name + extension);
    const bool is_present = present.contains(name);
    if (used.insert(name).second && !folder.empty() && !is_present) write_file(path, group.schedule);
    const std::string source = folder.empty() ? "<planned " + path.string() + ">" : path.string();
    const ScheduleFile file = is_present ? ScheduleFile::read(path) : ScheduleFile::parse(group.schedule, source);
    // An edited schedule need not have a guarded variant, so long as no call wants one.
    const bool may_be_small =
        group.may_be_small && (!is_present || read_file(path, fs::file_size(path)) == group.schedule);
    schedules.push_back({group.kernel(), *group.algorithm,
                         file.evaluate(schedule_context(*group.algorithm, options.target)), source, may_be_small});
  }
  for (const std::string& name : present) {
    if (used.contains(name)) continue;
    log_message(options, fmt::format("warning: {} is not used, since no kernel of this plan has that name",
                                     (folder / (name + extension)).string()));
  }
  return schedules;
}

}  // namespace weft
