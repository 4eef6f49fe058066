#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dsl/tools/tune/child.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// For a child process: has `compile` keep its kernels in this folder, unless that is empty.
void use_cache(const std::filesystem::path& folder);

Verdict verdict_of(Child::State failure);

/// Checks and times compiled candidates, one at a time. They run in a child process, which holds the reference's
/// outputs and is replaced if one kills it; or in this process, if a child could not use the device.
class Examiner {
 public:
  /// `cache` has the candidates' kernels. Waiting ends when `should_stop` says so.
  Examiner(const Task& task, std::filesystem::path cache, double max_bytes, std::function<bool()> should_stop);
  ~Examiner();

  /// Whether the reference has run. Does not wait, and throws the reference's error.
  bool is_ready();

  /// Gives a trial its verdict and times, beside the best so far if there is one. If stopped, it stays pending.
  void examine(Trial& trial, const Trial* best, double patience);

  /// The schedules' times, taken in turn for about `seconds` in all. Empty if that fails or is stopped.
  std::vector<double> race(const std::vector<std::string>& schedules, double seconds);

 private:
  class Bench;
  Child::State ask(const Message& request, double seconds, Message& answer);

  const Task& task_;
  const std::filesystem::path cache_;
  const double max_bytes_;
  const std::function<bool()> should_stop_;
  std::unique_ptr<Child> child_;
  std::unique_ptr<Bench> local_;
  bool is_ready_ = false;
  double check_seconds_ = 0;  ///< What a comparison with the reference may take.
};

}  // namespace weft::tune
