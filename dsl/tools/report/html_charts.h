#pragma once

// Pictures of several schedules, as HTML.

#include <weft/explanation.h>

#include <string>
#include <vector>

namespace weft::report {

/// A schedule on a page.
struct ChartedSchedule {
  std::string name;
  Explanation explanation;
  double seconds = 0;   ///< 0 if it was not run.
  bool marked = false;  ///< Whether it is highlighted, as the explained or the fastest schedule is.
  bool is_wrong = false;
};

/// A section with a bar for each schedule's time, and a line at that of a plain copy.
std::string time_section(const std::vector<ChartedSchedule>& schedules, double copy_seconds);

/// A section that plots operations per output point against peak storage.
std::string trade_off_section(const std::vector<ChartedSchedule>& schedules);

}  // namespace weft::report
