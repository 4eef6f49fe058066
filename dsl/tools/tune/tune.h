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
  std::vector<Space> starts;               ///< The spaces of given files, the default schedule's first.
  std::optional<Schedule> own;             ///< The generator's own schedule, if it is a starting point.
  bool searches_structure = true;          ///< Whether to use the rules and the autoschedulers too.
  std::string searched = "structure";      ///< Names the space in the log's header.
  std::string schedule_params;             ///< The values given to the starts' `param`s, for the log's header.
  Clock::time_point start = Clock::now();  ///< From when the rest of the budget counts.
};

/// Searches until the budget is spent. Throws if every candidate fails.
TuneResult search(const Task& task, const Options& options);

}  // namespace weft::tune
