#pragma once

// Pictures of several schedules, as HTML.

#include <weft/explanation.h>

#include <map>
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

/// The times of one schedule along a sweep.
struct Curve {
  std::string name;
  std::map<std::size_t, double> seconds;  ///< By the index of the swept value. A value that was refused has none.
  bool is_level = false;                  ///< Whether the value does not bear on it, so that it was timed only once.
};

/// A section that plots time against the values of one swept name, which are evenly spaced in their order.
std::string sweep_section(const std::string& name, const std::vector<std::string>& values, std::vector<Curve> curves);

}  // namespace weft::report
