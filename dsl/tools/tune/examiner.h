#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/tune/wire_fields.h"

namespace weft::tune {

/// What an error in compiling or running a candidate makes of it.
Verdict verdict_of(const Error& error);

/// Has a Bench check and time compiled candidates, one at a time. It is in a worker, which has its own context on a
/// GPU, and which is replaced if a candidate crashes, hangs or gives a wrong answer. A call that is stopped leaves its
/// trial pending.
class Examiner {
 public:
  /// `cache` has the candidates' kernels. Waiting ends when `should_stop` says so.
  Examiner(const Task& task, std::filesystem::path cache, double max_bytes, std::function<bool()> should_stop)
      : task_(task), cache_(std::move(cache)), max_bytes_(max_bytes), should_stop_(std::move(should_stop)) {}

  /// Whether the inputs are in place. Does not wait.
  bool is_ready();
  void expect(std::vector<Tensors> outputs);
  bool has_reference() const { return !expected_.empty(); }

  /// A candidate with no best beside it may run for `patience` seconds.
  void examine(Trial& trial, const Trial* best, double patience);
  void verify(Trial& trial, bool in_full);
  /// It gives none if it fails or is stopped.
  std::vector<Trial> race(const std::vector<Trial>& trials, double seconds);

 private:
  /// These two are false if they were told to stop first.
  bool wait();
  bool wait_until_ready();
  template <auto job, class Argument>
  void judge(Trial& trial, double seconds, const Argument& argument);

  const Task& task_;
  const std::filesystem::path cache_;
  const double max_bytes_;
  const std::function<bool()> should_stop_;
  std::optional<Worker> worker_;
  bool is_ready_ = false;
  std::vector<Tensors> expected_;
  bool has_sent_expected_ = false;
  double check_seconds_ = 0;  ///< What a comparison with the reference may take.
};

}  // namespace weft::tune
