#pragma once

#include <weft/tune.h>

#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// Which schedules a search is to try.
struct Brief {
  std::vector<Start> starts;       ///< Given files, the default schedule's first.
  bool searches_structure = true;  ///< Whether to use the rules too, and without pins the autoschedulers.
  std::optional<Schedule> own;     ///< The generator's own schedule, if it is a starting point.
  std::optional<Start> pins;
  std::map<std::string, std::string> params;  ///< The values given to those files' `param`s.
  std::vector<Trial> leads;                   ///< The winners of other searches, which are tried first.
  std::string searched = "structure";         ///< Names the space in the log's header.
};

/// Throws unless it is a positive number of seconds.
void check_budget(double budget);

/// Searches until the budget is spent. Throws if every candidate fails. It ignores those options that a Brief replaces.
TuneResult search(const Task& task, const Brief& brief, const TuneOptions& options);

}  // namespace weft::tune
