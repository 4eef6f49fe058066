#pragma once

#include <weft/workload.h>

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::tune {

enum class Verdict {
  pending,
  timed,
  pruned,   ///< By its counts, before it was compiled.
  refused,  ///< By the compiler, or at this size.
  crashed,
  out_of_time,
  out_of_memory,
  inexact,  ///< Outside the rounding bound under `fast_math`, as a badly conditioned algorithm may be.
  wrong,    ///< A fault of Weft's.
};

/// As the log spells them.
inline constexpr std::array<std::string_view, 9> verdict_names = {
    "pending", "timed", "pruned", "refused", "crashed", "out_of_time", "out_of_memory", "inexact", "wrong"};

inline std::string name_of(Verdict verdict) { return std::string(verdict_names.at(static_cast<std::size_t>(verdict))); }

/// A candidate, and what became of it.
struct Trial {
  std::string origin;                ///< Its space, or its autoscheduler.
  std::map<std::string, int> genes;  ///< The decisions that differ from the space's usual ones, by name.
  int parent = -1;                   ///< The place of the trial that it was bred from.
  std::string schedule;
  Verdict verdict = Verdict::pending;
  std::string detail;
  double at = 0;       ///< Seconds of search before its verdict, those of earlier runs included.
  double seconds = 0;  ///< The geometric mean over the sizes.
  /// The best score so far, times the ratio of their times side by side. Unlike `seconds` it does not drift with the
  /// machine's load.
  double score = 0;
  double operations = 0;  ///< For each output point.
  double bytes_moved = 0;
  std::vector<double> times;  ///< At each size.
};

/// Its origin as users know it. The log calls the space of `auto` "structure".
std::string origin_of(const Trial& trial);

}  // namespace weft::tune

namespace weft {

/// A search as it stands.
struct TuneResult {
  std::string pipeline;
  /// The text of the best schedule's file, under a comment that gives the machine, the size and the time. It is empty
  /// until there is a best one.
  std::string file;
  double search_seconds = 0;        ///< How much of the budget has been used.
  std::vector<tune::Trial> trials;  ///< Those of the log first.
  int resumed = 0;                  ///< How many came from the log.
  /// Its time is from the last race, if there was one. If the budget allowed no timing, it is pending.
  std::optional<tune::Trial> best;
  std::vector<tune::Trial> finalists;  ///< With their times in that race, the fastest first.
  std::vector<std::string> missed;     ///< The starts that there was no time for.
  bool is_exhausted = false;           ///< Whether it ended for lack of new candidates.
  /// Whether the best has been checked in full and at awkward sizes, as it has unless the search was interrupted.
  bool is_checked = false;
  std::string hardware;  ///< What it was timed on.
  /// The `file` for each kind of hardware that a JobRunner's machines had.
  std::map<std::string, std::string> files_by_hardware;

  /// How many trials have each verdict, by its name.
  std::map<std::string, int> count_verdicts() const;
};

/// Has each job run by `run_tuning_job`, in any order and on any machine that has the same build of Weft. It gives each
/// result to `take`, on the calling thread, and returns when no more will come. A job may run twice, or be lost.
using JobRunner = std::function<void(const std::vector<std::string>& jobs,
                                     const std::function<void(std::size_t job, std::string_view result)>& take)>;

/// Returns the bytes of a job's result. It waits until no other job is using this machine's processors, or its GPU.
/// A job holds code to compile and run, so take jobs only from those whom you trust.
std::string run_tuning_job(std::string_view job, const std::function<bool()>& is_interrupted = nullptr);

struct TuneOptions {
  double budget = 60;      ///< --budget, in seconds.
  double spent = 0;        ///< The seconds of the budget that the caller has used already, as by loading the workload.
  bool fast_math = false;  ///< --fast-math: allows schedules that round differently.
  /// -s: if one is chosen, only its `param`s are searched. Otherwise the search is over whole loop structures.
  ScheduleChoice schedule;
  bool no_shipped = false;    ///< --no-shipped: starts from neither the shipped schedules nor the generator's own.
  std::filesystem::path log;  ///< --log: a file of the trials. If it exists, the search resumes from it.
  double max_bytes = 0;       ///< For a candidate's run. The default is half of the memory, and at most 8 GiB.
  /// Polled on the calling thread. Once it is true the search ends, and returns the best that it has.
  std::function<bool()> is_interrupted;
  /// Called on the calling thread after each trial, and at least every second.
  std::function<void(const TuneResult&)> progress;
  ScheduleChoice pins;      ///< --pin: a partial schedule, whose lines every candidate keeps.
  std::vector<Size> sizes;  ///< Further sizes beside the workload's, at all of which the one result is to be fast.
  /// Shares out the sizes. The budget is then the sum over all jobs, and there is neither a log nor `progress`.
  JobRunner runner;
};

/// Searches for the fastest schedule at the workload's size, until the budget is spent. Each candidate's outputs are
/// checked against the reference's, and the winner's at awkward sizes too. Throws if every candidate fails.
TuneResult tune_schedule(const Workload& workload, const TuneOptions& options = {});

/// The table of the finalists, or nothing if there was no last race.
std::string to_string(const TuneResult& result);
std::string to_json(const TuneResult& result);
std::string to_html(const TuneResult& result);

}  // namespace weft
