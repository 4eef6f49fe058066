#include <weft/progress.h>
#include <weft/tune_graph.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <ranges>

#include "dsl/graph/dispatch/fusion_moves.h"
#include "dsl/graph/dispatch/kernel_subjects.h"
#include "dsl/kernel/schedule/writer.h"
#include "runtime/io/file.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using Status = TunedKernel::Status;
using Take = std::function<void(std::size_t job, const tune::Outcome& outcome)>;

/// A shorter search would time little but the planned schedule.
constexpr double least_seconds = 4;
/// A smaller gain may be noise.
constexpr double least_gain = 1.02, least_fusion_gain = 1.05;

/// Whether a file is missing or is still as the planner wrote it, so that nothing is lost with it.
bool is_untouched(const fs::path& file, const std::string& planned) {
  std::error_code error;
  return !fs::exists(file, error) || read_file(file, std::size_t{1} << 30) == planned;
}

bool is_open(const KernelSubject& kernel) { return is_untouched(kernel.group.file, kernel.group.schedule); }

/// How many times faster than the planned schedule a search's winner is.
double gain_of(const TuneResult& result) {
  const auto is_planned = [](const tune::Trial& trial) {
    return trial.origin == planned_start && trial.genes.empty() && trial.verdict == tune::Verdict::timed;
  };
  if (const auto raced = std::ranges::find_if(result.finalists, is_planned); raced != result.finalists.end())
    return raced->seconds / result.best->seconds;
  const auto timed = std::ranges::find_if(result.trials, is_planned);
  return timed == result.trials.end() ? 1 : timed->score / result.best->score;
}

/// The comment marks the file as settled.
std::string left_as_planned(const fusion::Group& group, const std::string& reason) {
  ScheduleWriter out;
  out.comment(fmt::format("The tuner has left this as it was planned, since {}.", reason));
  return out.text() + group.schedule;
}

class GraphTuner {
 public:
  GraphTuner(const Graph& graph, const GraphTuneOptions& options)
      : options_(options), rewritten_(rewrite_graph(graph, options)) {
    plan();
  }

  GraphTuning run() && {
    if (std::ranges::any_of(kernels_, is_open)) {
      measure();
      if (std::ranges::all_of(kernels_, is_open) && options_.enable_fusion) try_fusions();
    }
    std::ranges::stable_sort(kernels_, std::greater(), std::bind_front(&GraphTuner::weight_of, this));
    for (const KernelSubject& kernel : kernels_) {
      const double time = times_[kernel.group.name];
      result_.kernels.push_back(
          {kernel.group.name, is_open(kernel) ? Status::unfinished : Status::kept, kernel.launches, time, time});
    }
    search();
    for (const KernelSubject& kernel : kernels_) {
      if (!fs::exists(kernel.group.file)) write_file(kernel.group.file, kernel.group.schedule);
    }
    result_.seconds = spent();
    return std::move(result_);
  }

 private:
  /// The time for which jobs are away counts as what they report.
  double spent() const { return tune::seconds_since(start_) - away_seconds_ + job_seconds_; }
  double weight_of(const KernelSubject& kernel) { return kernel.launches * times_[kernel.group.name]; }
  bool is_interrupted() const { return options_.is_interrupted && options_.is_interrupted(); }

  std::vector<fusion::Plan> plans_in(const fs::path& folder) const {
    GraphOptions quiet = static_cast<const GraphOptions&>(options_);
    quiet.schedules = folder;
    quiet.log = [](const std::string&) {};  // Other graphs may share the folder.
    return plans_of_rewritten(rewritten_, quiet);
  }

  void plan() {
    plans_ = plans_in(options_.schedules);
    kernels_ = kernel_subjects(plans_, options_.dims, options_);
  }

  /// Passes on only the outcomes that are no errors.
  void run_jobs(const std::string& title, const std::vector<tune::TuningJob>& jobs, const Take& take) {
    const tune::Clock::time_point start = tune::Clock::now();
    ProgressStep step(title, jobs.size());
    tune::run_jobs(jobs, options_.runner, options_.is_interrupted, [&](std::size_t job, const tune::Outcome& outcome) {
      step.advance();
      job_seconds_ += outcome.seconds;
      if (!outcome.error) return take(job, outcome);
      if (outcome.error->kind() == Error::Kind::no_gpu && !options_.runner) throw Error(*outcome.error);
      if (!is_interrupted())
        log_message(options_, fmt::format("warning: {}, a job failed: {}", title, outcome.error->what()));
    });
    away_seconds_ += tune::seconds_since(start);
  }

  /// Times the open kernels that have no time yet, a few to a job.
  void measure() {
    constexpr std::size_t together = 8;
    std::vector<tune::TuningJob> jobs;
    std::vector<std::string> names, kinds;
    for (const KernelSubject& kernel : kernels_) {
      if (!is_open(kernel) || times_[kernel.group.name] > 0) continue;
      if (names.size() % together == 0) jobs.emplace_back();
      jobs.back().subjects.push_back(kernel.subject);
      names.push_back(kernel.group.name);
    }
    run_jobs("timing the planned kernels", jobs, [&](std::size_t job, const tune::Outcome& outcome) {
      for (std::size_t i = 0; i < outcome.times.size(); ++i) times_[names[job * together + i]] = outcome.times[i];
      kinds.push_back(outcome.hardware);
    });
    if (!result_.hardware.empty() || is_interrupted()) return;
    if (kinds.empty()) fail(Error::crash, "no kernel could be timed, since each job failed or was lost");
    result_.hardware = tune::main_hardware(kinds, kernels_[0].subject.task);
  }

  /// The kernels of the plan after some moves, or nothing if the partitioner refuses those.
  std::optional<std::vector<KernelSubject>> kernels_after(const std::vector<fusion::FusionMove>& moves) const try {
    const TempDir folder;
    write_file(folder.path() / plans_[0].file_name, fusion::plan_after(plans_[0], moves));
    return kernel_subjects(plans_in(folder.path()), options_.dims, options_);
  } catch (const Error& error) {
    if (error.code() == Error::interrupted) throw;
    return std::nullopt;
  }

  /// A move, with how many more launches it makes of each subject of its job.
  struct Contest {
    fusion::FusionMove move;
    std::vector<int> changes;
    double saving = 0;
  };

  /// A job that times the kernels which a move removes beside those which it adds.
  tune::TuningJob job_for(Contest& contest, const std::vector<KernelSubject>& after) const {
    std::map<std::string, std::pair<int, const KernelSubject*>> changes;
    for (const auto& [kernels, sign] : {std::pair(&kernels_, -1), std::pair(&after, 1)}) {
      for (const KernelSubject& kernel : *kernels)
        changes.try_emplace(kernel.group.name, 0, &kernel).first->second.first += sign * kernel.launches;
    }
    tune::TuningJob job;
    for (const auto& [name, change] : changes) {
      if (change.first == 0) continue;
      contest.changes.push_back(change.first);
      job.subjects.push_back(change.second->subject);
    }
    return job;
  }

  /// Tries the moves of the heaviest kernels, for up to a fifth of the budget.
  std::vector<Contest> hold_contests() {
    constexpr double usual_job_seconds = 2;
    std::ranges::stable_sort(kernels_, std::greater(), std::bind_front(&GraphTuner::weight_of, this));
    std::vector<Contest> contests;
    std::vector<tune::TuningJob> jobs;
    const double end = spent() + 0.2 * (options_.budget - spent());
    for (const KernelSubject& kernel : kernels_) {
      if (weight_of(kernel) < 0.1 * weight_of(kernels_[0])) break;
      for (const fusion::FusionMove& move : fusion::moves_for(plans_[0], kernel.group.name)) {
        if (spent() + usual_job_seconds * static_cast<double>(jobs.size() + 1) > end || is_interrupted()) break;
        Contest contest{move};
        const tune::TuningJob job = job_for(contest, kernels_after({move}).value_or(kernels_));
        if (job.subjects.empty()) continue;
        jobs.push_back(job);
        contests.push_back(contest);
      }
    }
    run_jobs("trying other fusions", jobs, [&](std::size_t job, const tune::Outcome& outcome) {
      double removed = 0, added = 0;
      for (std::size_t i = 0; i < outcome.times.size(); ++i) {
        const int change = contests[job].changes[i];
        (change < 0 ? removed : added) += std::abs(change) * outcome.times[i];
      }
      if (outcome.hardware == result_.hardware && removed > least_fusion_gain * added)
        contests[job].saving = removed - added;
    });
    return contests;
  }

  void try_fusions() {
    const fs::path file = options_.schedules / plans_[0].file_name;
    if (!is_untouched(file, plans_[0].file_text)) return;
    std::vector<Contest> contests = hold_contests();
    std::ranges::stable_sort(contests, std::greater(), &Contest::saving);
    std::vector<fusion::FusionMove> moves;
    std::set<std::size_t> moved;
    for (const auto& [move, changes, saving] : contests) {
      if (saving <= 0 || std::ranges::any_of(move.groups, [&](std::size_t group) { return moved.contains(group); }))
        continue;
      moves.push_back(move);
      if (moves.size() > 1 && !kernels_after(moves)) {
        moves.pop_back();
        continue;
      }
      moved.insert(move.groups.begin(), move.groups.end());
      result_.fusions.push_back(move.description);
    }
    if (moves.empty()) return;
    write_file(file, fusion::plan_after(plans_[0], moves));
    // The planned files of kernels that are gone would only raise warnings, and those that stay are written again.
    for (const KernelSubject& kernel : kernels_) {
      if (is_open(kernel)) fs::remove(kernel.group.file);
    }
    plan();
    measure();
  }

  /// Seconds for each kernel in proportion to its time, and none for those that would get too few to be of use.
  std::vector<double> shares() {
    std::vector<double> seconds;
    for (const KernelSubject& kernel : kernels_) seconds.push_back(is_open(kernel) ? weight_of(kernel) : 0);
    const double left = std::max(options_.budget - spent(), 0.0);
    double total = std::reduce(seconds.begin(), seconds.end());
    for (double& share : std::views::reverse(seconds)) {
      if (share >= 0.999 * total) break;
      if (left * share / total < least_seconds) total -= std::exchange(share, 0);
    }
    for (double& share : seconds) share = share > 0 ? left * share / total : 0;
    return seconds;
  }

  fs::path folder_for(const std::string& hardware) {
    if (hardware == result_.hardware) return options_.schedules;
    std::string name = hardware;
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    const fs::path folder = result_.other_folders[hardware] = options_.schedules / name;
    fs::create_directories(folder);
    for (const fusion::Plan& plan : plans_)
      fs::copy_file(options_.schedules / plan.file_name, folder / plan.file_name, fs::copy_options::skip_existing);
    return folder;
  }

  void take_search(std::size_t place, const tune::Outcome& outcome) {
    const fusion::Group& group = kernels_[place].group;
    warn_of_bugs(outcome.search, group.name, options_);
    const fs::path file = folder_for(outcome.hardware) / group.file.filename();
    if (!outcome.search.is_checked || !is_untouched(file, group.schedule)) return;
    const double gain = gain_of(outcome.search);
    const bool has_won = gain >= least_gain;
    write_file(file,
               has_won ? outcome.search.file : left_as_planned(group, "nothing was faster on " + outcome.hardware));
    if (outcome.hardware != result_.hardware) return;
    TunedKernel& kernel = result_.kernels[place];
    kernel.status = has_won ? Status::tuned : Status::planned;
    kernel.after = has_won ? kernel.before / gain : kernel.before;
    kernel.candidates = static_cast<int>(outcome.search.trials.size());
  }

  void search() {
    const std::vector<double> seconds = shares();
    std::vector<tune::TuningJob> jobs;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (seconds[i] == 0) continue;
      jobs.push_back({{kernels_[i].subject}, seconds[i]});
      places.push_back(i);
    }
    run_jobs("tuning kernels", jobs,
             [&](std::size_t job, const tune::Outcome& outcome) { take_search(places[job], outcome); });
    // After a run that is cut short, the next one shares its own budget among all that is left.
    const auto is_unfinished = [&](std::size_t place) { return result_.kernels[place].status == Status::unfinished; };
    if (places.empty() || std::ranges::any_of(places, is_unfinished)) return;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (!is_open(kernels_[i]) || weight_of(kernels_[i]) == 0) continue;
      write_file(kernels_[i].group.file,
                 left_as_planned(kernels_[i].group, "it takes too little of the time to get a share of the budget"));
      result_.kernels[i].status = Status::planned;
    }
  }

  const tune::Clock::time_point start_ = tune::Clock::now();
  const GraphTuneOptions& options_;
  const Graph rewritten_;
  std::vector<fusion::Plan> plans_;
  std::vector<KernelSubject> kernels_;
  std::map<std::string, double> times_;  ///< Under the planned schedules, by name.
  double away_seconds_ = 0;
  double job_seconds_ = 0;
  GraphTuning result_;
};

void check_dims(const Graph& graph, const DimValues& dims) {
  for (const GraphInput& input : graph.parts().inputs) {
    for (const Dim& extent : input.shape.value_or(Dims())) {
      for (const std::string& symbol : extent.symbols()) {
        if (dims.contains(symbol)) continue;
        throw Error(Error::bad_argument, fmt::format("the symbol {} has no value at which to tune", symbol),
                    fmt::format("give the inputs with -i, or its value with -D {}=VALUE", symbol));
      }
    }
  }
}

}  // namespace

GraphTuning tune_graph(const Graph& graph, const GraphTuneOptions& options) try {
  tune::check_budget(options.budget);
  if (options.schedules.empty())
    throw Error(Error::bad_argument, "tuning a graph needs a folder for its schedules", "give one with --schedules");
  check_dims(graph, options.dims);
  return GraphTuner(graph, options).run();
} catch (const fs::filesystem_error& error) {
  fail(Error::cannot_write, "cannot use {}: {}", error.path1().string(), error.code().message());
}

}  // namespace weft
