#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/explain/wire_fields.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

WEFT_WIRE_FIELDS(Processor, name, machine)
WEFT_WIRE_FIELDS(Task, algorithm, target, inputs, processor, interleaved_channels)
WEFT_WIRE_FIELDS(Trial, origin, genes, parent, schedule, verdict, detail, at, seconds, score, operations, bytes_moved)

/// What an error in compiling or running a candidate makes of it.
Verdict verdict_of(const Error& error);

/// Checks and times compiled candidates, one at a time. They run in a worker, which has its own context on a GPU and
/// holds the reference's outputs. It is replaced if a candidate crashes, hangs or gives a wrong answer.
class Examiner {
 public:
  /// `cache` has the candidates' kernels. Waiting ends when `should_stop` says so.
  Examiner(const Task& task, std::filesystem::path cache, double max_bytes, std::function<bool()> should_stop)
      : task_(task), cache_(std::move(cache)), max_bytes_(max_bytes), should_stop_(std::move(should_stop)) {}

  /// Whether the reference has run. Does not wait, and throws the reference's error.
  bool is_ready();

  /// Gives a trial its verdict and times, beside the best so far if there is one. If stopped, it stays pending.
  void examine(Trial& trial, const Trial* best, double patience);

  /// The schedules' times, taken in turn for about `seconds` in all. Empty if that fails or is stopped.
  std::vector<double> race(const std::vector<std::string>& schedules, double seconds);

 private:
  /// Waits for the worker's job. False if it was told to stop first.
  bool wait();

  const Task& task_;
  const std::filesystem::path cache_;
  const double max_bytes_;
  const std::function<bool()> should_stop_;
  std::optional<Worker> worker_;
  bool is_ready_ = false;
  double check_seconds_ = 0;  ///< What a comparison with the reference may take.
};

}  // namespace weft::tune
