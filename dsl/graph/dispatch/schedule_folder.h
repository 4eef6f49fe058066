#pragma once

#include <weft/dispatch.h>

#include <string>
#include <vector>

#include "dsl/graph/codegen/plan.h"

namespace weft {

struct GroupSchedule {
  std::string name;
  Algorithm algorithm;
  Schedule schedule;
  std::string source;            ///< What messages call the schedule: its file, if it has one.
  bool may_need_guards = false;  ///< As in its group, unless the schedule is edited.
};

/// Gives each group that has a kernel its file in a folder of schedules, which is made if it is missing. An empty path
/// stands for no folder.
void assign_files(std::vector<fusion::Plan>& plans, const std::filesystem::path& folder,
                  const fusion::PlanOptions& options);

/// Writes each plan's file to `options.schedules` unless it is there, and warns of the other plan files.
void settle_plan_files(const std::vector<fusion::Plan>& plans, const GraphOptions& options);

/// Gives a schedule for each distinct kernel of these groups. That is the kernel's file if it exists, and otherwise the
/// planned schedule, which is then written to the file. Warns of files in `options.schedules` that no kernel uses.
std::vector<GroupSchedule> settle_schedules(const std::vector<fusion::Group>& groups, const GraphOptions& options);

}  // namespace weft
