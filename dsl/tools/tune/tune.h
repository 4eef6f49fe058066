#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/tune/child.h"
#include "dsl/tools/tune/task.h"
#include "dsl/tools/tune/trial.h"

namespace weft::tune {

/// A search as it stands.
struct Result {
  std::vector<Trial> trials;  ///< Those of the log first.
  int resumed = 0;            ///< How many came from the log.
  /// Its time is from the last race, if there was one. If the budget allowed no timing, it is pending.
  std::optional<Trial> best;
  std::vector<Trial> finalists;     ///< With their times in that race, the fastest first.
  std::vector<std::string> missed;  ///< The starts that there was no time for.
  bool is_exhausted = false;        ///< Whether it ended for lack of new candidates.
};

struct Options {
  double budget = 60;  ///< In seconds since `start`.
  Clock::time_point start = Clock::now();
  bool fast_math = false;
  std::vector<Space> starts;           ///< The default first.
  std::optional<Schedule> own;         ///< The generator's, if it is a start.
  bool searches_structure = true;      ///< With the autoschedulers' schedules among the starts.
  std::filesystem::path log;           ///< Resumed if it exists.
  std::string searched = "structure";  ///< Tells this search's log from those of other starts.
  std::string schedule_params;         ///< The values given to the starts' `param`s, for the log's header.
  double max_bytes = 0;                ///< For a candidate's run. By default half of the memory, and at most 8 GiB.
  std::function<bool()> is_interrupted = [] { return false; };
  /// Called after each trial, and at least every second.
  std::function<void(const Result&)> progress = [](const Result&) {};
};

/// Searches until the budget is spent. Throws if every candidate fails.
Result search(const Task& task, const Options& options);

}  // namespace weft::tune
