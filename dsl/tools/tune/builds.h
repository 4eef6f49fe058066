#pragma once

#include <weft/tune.h>

#include <filesystem>
#include <list>
#include <memory>
#include <vector>

#include "dsl/tools/tune/forecast.h"
#include "dsl/tools/tune/task.h"
#include "dsl/worker/worker.h"

namespace weft::tune {

/// The autoschedulers that suit a target, the best first.
std::vector<std::string> autoschedulers_for(const Target& target);

/// What decides which of some candidates is compiled.
struct Ranking {
  std::optional<Trial> best;    ///< One whose counts are far worse than this one's is pruned.
  std::optional<Trial> parent;  ///< Of them all, if there are several.
  Forecast forecast;
  double seconds = 0;  ///< After this long no more are counted, once one is fit to compile.
};

/// Workers that do all of a search's work but the timing, side by side. Each job's `take` is called from `collect`.
class Builds {
 public:
  enum class Kind { candidate, autoscheduler, reference, check };
  /// It gets a trial that is as it was, but for its counts, if all went well.
  using Take = std::function<void(const Trial& trial, double seconds)>;

  Builds(const Task& task, std::filesystem::path cache, double max_bytes)
      : task_(task), hollow_(task.hollow()), cache_(std::move(cache)), max_bytes_(max_bytes) {}

  /// Counts some candidates, and compiles the most promising into the cache. `take` gets that one and any that failed,
  /// and `pass` the rest. If it `preloads`, the worker opens the GPU, so that the driver compiles the PTX there and not
  /// in the one process that times.
  void compile(const std::vector<Trial>& trials, const Ranking& ranking, double seconds, bool preloads,
               const Take& take, const std::function<void(const Trial&)>& pass);
  /// The trial gets a schedule, which is not compiled yet.
  void autoschedule(const std::string& name, double seconds, const Take& take);
  /// `collect` throws the reference's error.
  void run_reference(const std::function<void(std::vector<Tensors> outputs)>& take);
  /// Runs a candidate at awkward sizes.
  void check(const Trial& trial, const Take& take);

  /// Takes the jobs that have ended, after a brief wait for one if it `may_wait`.
  void collect(bool may_wait);
  /// Those that are being compiled.
  std::vector<Trial> candidates() const;
  /// Kills the jobs that make candidates.
  void abandon();
  /// Pauses the jobs that would disturb a timing during `work`. On a GPU, compiling does not.
  void hold_during(const std::function<void()>& work);

  int size() const { return static_cast<int>(jobs_.size()); }
  int count(Kind kind) const;

 private:
  struct Build {
    Kind kind;
    Trial trial;
    std::unique_ptr<Worker> worker;
    std::function<void(Build&)> finish;
  };

  Worker& add(Kind kind, const Trial& trial, std::function<void(Build&)> finish);

  const Task& task_;
  const Task hollow_;
  const std::filesystem::path cache_;
  const double max_bytes_;
  std::list<Build> jobs_;
  std::vector<std::unique_ptr<Worker>> idle_;  ///< They have counted candidates before, and have kept the task.
};

}  // namespace weft::tune
