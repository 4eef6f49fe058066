#include "dsl/graph/dispatch/schedule_folder.h"

#include <weft/compile.h>

#include <set>

#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/migration/released_schedules.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr const char* extension = ".sched";

/// The stems of one kind of file in a folder, which is made if it is missing.
std::set<std::string> open_folder(const fs::path& folder, const char* wanted = extension) {
  std::error_code error;
  fs::create_directories(folder, error);
  std::set<std::string> names;
  if (!error) {
    for (fs::directory_iterator file(folder, error), end; !error && file != end; file.increment(error)) {
      if (file->path().extension() == wanted) names.insert(file->path().stem());
    }
  }
  if (error) fail("cannot use {} as a folder of schedules: {}", folder.string(), error.message());
  return names;
}

}  // namespace

void assign_files(std::vector<fusion::Plan>& plans, const fs::path& folder, const fusion::PlanOptions& options) {
  if (folder.empty()) return;
  fusion::adopt_released_schedules(plans, folder, open_folder(folder), options);
  for (fusion::Plan& plan : plans) {
    for (fusion::Group& group : plan.groups) group.file = folder / (group.name + extension);
  }
}

void settle_plan_files(const std::vector<fusion::Plan>& plans, const GraphOptions& options) {
  if (options.schedules.empty()) return;
  std::set<std::string> unused = open_folder(options.schedules, ".plan");
  for (const fusion::Plan& plan : plans) {
    const fs::path path = options.schedules / plan.file_name;
    if (unused.erase(path.stem()) > 0) continue;
    try {
      write_file(path, plan.file_text);
    } catch (const Error& error) {
      // A folder that has all its schedules may be read-only.
      if (error.code() != Error::cannot_write) throw;
    }
  }
  for (const std::string& stem : unused) {
    log_message(options, fmt::format("warning: {} is not used, since it is for another graph or other options",
                                     (options.schedules / (stem + ".plan")).string()));
  }
}

std::vector<GroupSchedule> settle_schedules(const std::vector<fusion::Group>& groups, const GraphOptions& options) {
  const fs::path& folder = options.schedules;
  const std::set<std::string> present = folder.empty() ? std::set<std::string>() : open_folder(folder);
  std::vector<GroupSchedule> schedules;
  std::set<std::string> settled, used;
  for (const fusion::Group& group : groups) {
    if (!group.algorithm || !settled.insert(group.kernel()).second) continue;
    const bool is_present = present.contains(group.name);
    if (used.insert(group.name).second && !folder.empty() && !is_present) write_file(group.file, group.schedule);
    const std::string source = folder.empty() ? "<planned " + group.name + extension + ">" : group.file.string();
    const ScheduleContext context = schedule_context(*group.algorithm, options.target);
    const Schedule planned = ScheduleFile::parse(group.schedule, source).evaluate(context);
    const Schedule schedule = is_present ? ScheduleFile::read(group.file).evaluate(context) : planned;
    // An edited schedule need not have a guarded variant, so long as no call wants one.
    schedules.push_back(
        {group.kernel(), *group.algorithm, schedule, source, group.may_need_guards && schedule == planned});
  }
  for (const std::string& name : present) {
    if (used.contains(name)) continue;
    log_message(options, fmt::format("warning: {} is not used, since no kernel of this plan has that name",
                                     (folder / (name + extension)).string()));
  }
  return schedules;
}

}  // namespace weft
