#pragma once

#include <weft/dispatch.h>

#include <string>
#include <vector>

#include "dsl/fusion/plan.h"

namespace weft {

struct GroupSchedule {
  std::string name;
  Algorithm algorithm;
  Schedule schedule;
  std::string source;  ///< What messages call the schedule: its file, if it has one.
};

/// One for each distinct kernel of a plan: the file in `options.schedules` if there is one, or else the planned
/// schedule, which is then written there. Warns of schedule files there that no kernel uses.
std::vector<GroupSchedule> settle_schedules(const fusion::Plan& plan, const GraphOptions& options);

}  // namespace weft
