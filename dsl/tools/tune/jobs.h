#pragma once

// The pieces of a large search, which may run on other machines. A job carries its algorithm, so its machine needs
// neither the user's files nor a C++ compiler.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/tune/tune.h"

namespace weft::tune {

struct Subject {
  Task task;
  Brief brief;
};

struct TuningJob {
  /// A search has one subject. Without a budget, the job instead times the first start of each, all in turn.
  std::vector<Subject> subjects;
  double budget = 0;
  bool fast_math = false;
  double max_bytes = 0;
};

struct Outcome {
  std::string hardware;
  double seconds = 0;  ///< For which it had its machine.
  std::optional<Error> error;
  TuneResult search;
  std::vector<double> times;  ///< Of each subject.
};

/// Runs the jobs by `runner`, or else here one after the other. `take` gets each one's outcome once at most, and none
/// if the job is lost or the work is interrupted before it.
void run_jobs(const std::vector<TuningJob>& jobs, const JobRunner& runner, const std::function<bool()>& is_interrupted,
              const std::function<void(std::size_t job, const Outcome& outcome)>& take);

/// Of the kinds of hardware that gave results, the one whose results are the main ones: this machine's, or the first.
std::string main_hardware(const std::vector<std::string>& kinds, const Task& task);

}  // namespace weft::tune
