#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <list>
#include <memory>
#include <vector>

#include "dsl/tools/tune/task.h"
#include "dsl/worker/worker.h"

namespace weft::tune {

/// The autoschedulers that suit a target, the best first.
std::vector<std::string> autoschedulers_for(const Target& target);

/// Workers that count and compile candidates, or run autoschedulers, side by side.
class Builds {
 public:
  struct Done {
    Trial trial;  ///< Still pending, if all went well.
    double seconds = 0;
    bool is_autoscheduler = false;  ///< If so, the trial has a schedule that is not compiled yet.
  };

  Builds(Task task, std::filesystem::path cache, double max_bytes);

  /// Starts to compile a trial into the cache. It is pruned if its counts are far worse than those of `best`, if any.
  void compile(const Trial& trial, const Trial* best, double seconds);
  void autoschedule(const std::string& name, double seconds);

  /// Waits briefly, and returns the jobs that have ended.
  std::vector<Done> collect();
  /// Kills every job, and returns them unfinished.
  std::vector<Done> abandon();
  /// Pauses every job during `work`, so that they do not disturb its timing.
  void hold_during(const std::function<void()>& work);

  int size() const { return static_cast<int>(jobs_.size()); }
  int autoschedulers() const;

 private:
  struct Build {
    Done done;
    std::unique_ptr<Worker> worker;
  };

  Task task_;  ///< Its inputs have their shapes and no elements, since each worker is sent a copy.
  const std::filesystem::path cache_;
  const double max_bytes_;
  std::list<Build> jobs_;
};

}  // namespace weft::tune
