#pragma once

#include <weft/tune.h>

#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// The caller's options, and the spaces that `tune_schedule` has made of their `schedule` and `no_shipped`.
struct Options : TuneOptions {
  std::vector<Space> starts;               ///< The default first.
  std::optional<Schedule> own;             ///< The generator's, if it is a start.
  bool searches_structure = true;          ///< With the autoschedulers' schedules among the starts.
  std::string searched = "structure";      ///< Tells this search's log from those of other starts.
  std::string schedule_params;             ///< The values given to the starts' `param`s, for the log's header.
  Clock::time_point start = Clock::now();  ///< From when the rest of the budget counts.
};

/// Searches until the budget is spent. Throws if every candidate fails.
TuneResult search(const Task& task, const Options& options);

}  // namespace weft::tune
