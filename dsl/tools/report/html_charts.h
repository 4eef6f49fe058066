#pragma once

// Pictures of several schedules, as HTML.

#include <string>
#include <vector>

#include "dsl/tools/explain/explanation.h"

namespace weft::cli {

/// A schedule on a page.
struct Subject {
  std::string name;
  Explanation explanation;
  double seconds = 0;   ///< 0 if it was not run.
  bool marked = false;  ///< The one explained, or the fastest.
  bool is_wrong = false;
};

/// A bar for each schedule's time, and a line at that of a plain copy.
std::string time_chart(const std::vector<Subject>& subjects, double copy_seconds);

/// Operations per output point against peak storage.
std::string trade_off_chart(const std::vector<Subject>& subjects);

}  // namespace weft::cli
