#include "dsl/tools/tune/tune.h"

#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/device.h>

#include <algorithm>
#include <deque>

#include "dsl/tools/tune/breeder.h"
#include "dsl/tools/tune/builds.h"
#include "dsl/tools/tune/examiner.h"
#include "dsl/tools/tune/log.h"
#include "dsl/tools/tune/structure.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/fail.h"

/// The processors that this process may use, whatever the size of its pool.
extern "C" int halide_host_cpu_count();

namespace weft::tune {
namespace {

constexpr std::size_t most_finalists = 5;

double memory_limit(const Options& options) {
  const auto memory = static_cast<double>(physical_memory());
  return options.max_bytes > 0 ? options.max_bytes : std::min(memory / 2, 0x1p33);
}

Error::Code code_of(Verdict failure) {
  if (failure == Verdict::wrong) return Error::internal;
  if (failure == Verdict::crashed) return Error::crash;
  return failure == Verdict::out_of_memory ? Error::memory_limit : Error::bad_schedule;
}

Conditions conditions_of(const Task& task, const Options& options) {
  std::vector<std::string> params;
  for (const auto& [name, value] : generator_params(task.algorithm)) params.push_back(name + "=" + value);
  const std::string& arch = task.target.arch();
  return {{"pipeline", task.algorithm.name()},
          {"parameters", fmt::to_string(fmt::join(params, ", "))},
          {"arguments", task.describe_arguments()},
          {"machine", task.processor.name},
          {"floats", options.fast_math ? "fast_math" : "exact"},
          {"space", options.searched},
          {"target", task.target.halide() + (arch.empty() ? "" : " " + arch)},
          {"schedule_params", options.schedule_params}};
}

std::vector<Space> spaces_of(const Task& task, const Options& options, const Outline& outline) {
  std::vector<Space> spaces = options.starts;
  if (options.own) spaces.push_back(adopted_space("own", *options.own, task, outline));
  if (options.searches_structure) spaces.push_back(structure_space(task, outline));
  return spaces;
}

class Search {
 public:
  Search(const Task& task, const Options& options)
      : task_(task),
        options_(options),
        log_(options.log, conditions_of(task, options)),
        outline_(options.searches_structure ? outline_of(task) : Outline()),
        breeder_(task, spaces_of(task, options, outline_), options.fast_math),
        builds_(task, cache_.path(), memory_limit(options)),
        examiner_(task, cache_.path(), memory_limit(options), [this] { return is_over(); }) {
    if (options.searches_structure) std::ranges::copy(autoschedulers_for(task.target), std::back_inserter(unasked_));
    resume();
  }

  TuneResult run() && {
    Clock::time_point last_word = Clock::now();
    while (!is_over() && elapsed() < options_.budget - reserve() && !result_.is_exhausted) {
      const bool is_ready = examiner_.is_ready();
      start_builds();
      if (is_ready && !compiled_.empty()) examine_next();
      for (const Builds::Done& done : builds_.collect()) take(done);
      if (seconds_since(last_word) < 0.5) continue;
      report_progress();
      last_word = Clock::now();
    }
    wind_up();
    result_.search_seconds = elapsed();
    return std::move(result_);
  }

 private:
  double elapsed() const { return options_.spent + seconds_since(options_.start); }
  bool is_over() const {
    return (options_.is_interrupted && options_.is_interrupted()) || elapsed() > 1.02 * options_.budget;
  }
  void report_progress() {
    result_.search_seconds = elapsed();
    if (options_.progress) options_.progress(result_);
  }
  /// Only a trial of this run has a kernel to be timed against.
  const Trial* rival() const { return timed_.empty() ? nullptr : &result_.trials[timed_.front()]; }

  /// For the race.
  double reserve() const {
    if (rival() == nullptr) return 0;
    return std::min(std::clamp(0.03 * options_.budget, 0.6, 3.0) + 80 * rival()->seconds, 0.12 * options_.budget);
  }

  /// The earlier trials guide the breeding. The best of them, and the best start, are checked and timed afresh.
  void resume() {
    result_.trials = log_.earlier();
    result_.resumed = static_cast<int>(result_.trials.size());
    std::vector<Trial> timed;
    for (const Trial& trial : result_.trials) {
      earlier_seconds_ = std::max(earlier_seconds_, trial.at);
      // What ran out of time may have more of it now.
      if (trial.verdict == Verdict::out_of_time && Breeder::is_start(trial)) continue;
      breeder_.exclude(trial.schedule);
      if (std::erase(unasked_, trial.origin) > 0 && !trial.schedule.empty()) {
        breeder_.add(adopted_space(trial.origin, task_.evaluate(trial.schedule), task_, outline_));
      }
      std::erase_if(timed, [&](const Trial& other) { return other.schedule == trial.schedule; });
      if (trial.verdict == Verdict::timed) timed.push_back(trial);
    }
    std::ranges::sort(timed, {}, &Trial::score);
    const auto start = std::ranges::find_if(timed, Breeder::is_start);
    for (auto trial = timed.begin(); trial != timed.end(); ++trial) {
      if (trial - timed.begin() < 3 || trial == start) again_.push_back(*trial);
    }
    if (!timed.empty()) result_.best = timed.front();
    awaits_old_best_ = !timed.empty();
  }

  void start_builds() {
    // A GPU's candidates are checked while others compile.
    const int jobs = std::max(1, usable_jobs_ - (task_.target.api() == Target::Api::cuda ? 2 : 0));
    while (builds_.size() < jobs && std::ssize(compiled_) < std::max(jobs / 2, 4) && !is_over()) {
      // The autoschedulers may be slow, so they leave half of the processors to the candidates.
      const bool is_their_turn = first_guess_ && builds_.autoschedulers() < std::max(1, jobs / 2);
      if (is_their_turn && !unasked_.empty()) {
        const bool is_best = unasked_.front() == autoschedulers_for(task_.target).front();
        builds_.autoschedule(unasked_.front(), (is_best ? 0.7 : 0.1) * options_.budget);
        unasked_.pop_front();
        continue;
      }
      std::optional<Trial> trial = next_candidate();
      if (!trial) {
        result_.is_exhausted = builds_.size() == 0 && compiled_.empty() && (unasked_.empty() || !first_guess_);
        return;
      }
      if (!first_guess_) first_guess_ = trial;
      const bool is_patient = rival() == nullptr || Breeder::is_start(*trial);
      builds_.compile(*trial, rival(), is_patient ? options_.budget : 3 + 3 * usual_build_seconds_);
    }
  }

  std::optional<Trial> next_candidate() {
    if (!again_.empty()) {
      Trial trial = again_.front();
      again_.pop_front();
      trial.verdict = Verdict::pending;
      return trial;
    }
    if (barren_at_ == std::ssize(result_.trials)) return std::nullopt;
    std::optional<Trial> trial = breeder_.next(result_.trials, elapsed() / options_.budget);
    if (!trial) barren_at_ = std::ssize(result_.trials);
    return trial;
  }

  void take(const Builds::Done& done) {
    const Trial& trial = done.trial;
    if (trial.verdict != Verdict::pending) {
      record(trial);
    } else if (done.is_autoscheduler) {
      breeder_.add(adopted_space(trial.origin, task_.evaluate(trial.schedule), task_, outline_));
      barren_at_ = -1;
    } else {
      usual_build_seconds_ += (done.seconds - usual_build_seconds_) / std::min(++builds_done_, 8);
      compiled_.push_back(trial);
    }
  }

  void examine_next() {
    Trial trial = compiled_.front();
    compiled_.pop_front();
    const auto examine = [&] { examiner_.examine(trial, rival(), options_.budget / 8); };
    if (task_.target.api() == Target::Api::cuda) {
      examine();
    } else {
      builds_.hold_during(examine);
    }
    if (trial.verdict == Verdict::pending) return;
    // The first after a resumption ties the new scores to the old.
    if (trial.verdict == Verdict::timed && timed_.empty() && result_.best) {
      trial.score *= result_.best->score / result_.best->seconds;
    }
    // Whether it is a fault or the algorithm's conditioning shows in the same schedule with exact floats.
    if (trial.verdict == Verdict::inexact) {
      Genes genes = trial.genes;
      genes[exact_gene] = 1;
      breeder_.urge(trial.origin, genes);
      breeder_.distrust_fast_math();
    }
    record(trial);
  }

  void record(Trial trial) {
    trial.at = earlier_seconds_ + elapsed();
    log_.add(trial);
    result_.trials.push_back(trial);
    const bool was_best = result_.best && result_.best->schedule == trial.schedule;
    if (was_best) awaits_old_best_ = false;
    if (trial.verdict == Verdict::timed) {
      timed_.push_back(result_.trials.size() - 1);
      std::ranges::stable_sort(timed_, {}, [&](std::size_t place) { return result_.trials[place].score; });
    } else if (was_best && !trial.schedule.empty()) {
      result_.best.reset();
    }
    if (rival() != nullptr && !awaits_old_best_) result_.best = *rival();
    report_progress();
  }

  void wind_up() {
    result_.missed.assign(unasked_.begin(), unasked_.end());
    for (const Builds::Done& done : builds_.abandon()) compiled_.push_back(done.trial);
    for (const Trial& trial : compiled_) {
      if (Breeder::is_start(trial)) result_.missed.push_back(trial.origin);
    }
    for (std::size_t i = result_.resumed; i < result_.trials.size(); ++i) {
      const Trial& trial = result_.trials[i];
      const bool is_unbuilt = trial.verdict == Verdict::out_of_time && trial.schedule.empty();
      if (is_unbuilt) result_.missed.push_back(trial.origin);
    }
    if (!timed_.empty() && !awaits_old_best_) race();
    if (result_.best) return;
    if (!first_guess_) first_guess_ = breeder_.next(result_.trials, 0);
    const auto failure = std::ranges::find(result_.trials, first_guess_.value_or(Trial()).schedule, &Trial::schedule);
    // The limits on a candidate's time follow the budget, so to pass one is no fault of the guess.
    const bool has_failed = failure != result_.trials.end() && failure->verdict != Verdict::out_of_time;
    if (has_failed || !first_guess_) {
      const Trial& first = has_failed ? *failure : result_.trials.at(0);
      fail(code_of(first.verdict), "no candidate ran correctly; the first, from {}, was {}\n{}", first.origin,
           name_of(first.verdict), first.detail);
    }
    result_.best = first_guess_;
  }

  /// Times the leaders and the best start again, in turn. Of those that tie, the shortest file wins.
  void race() {
    while (!is_over() && !examiner_.is_ready()) Worker::wait_for_any({});
    std::vector<Trial> finalists;
    bool has_start = false;
    for (const std::size_t place : timed_) {
      const Trial& trial = result_.trials[place];
      const bool leads = finalists.size() < most_finalists && trial.score < 1.15 * rival()->score;
      if (leads || (!has_start && Breeder::is_start(trial) && trial.score < 4 * rival()->score))
        finalists.push_back(trial);
      has_start |= Breeder::is_start(trial);
    }
    std::vector<std::string> schedules;
    std::ranges::transform(finalists, std::back_inserter(schedules), &Trial::schedule);
    const double enough = static_cast<double>(finalists.size()) * (0.4 + 20 * rival()->seconds);
    const double seconds = std::min({enough, reserve(), options_.budget - elapsed()});
    const std::vector<double> times = is_over() ? std::vector<double>() : examiner_.race(schedules, seconds);
    if (times.empty()) return;
    for (std::size_t i = 0; i < times.size(); ++i) finalists[i].seconds = times[i];
    std::ranges::stable_sort(finalists, {}, &Trial::seconds);
    result_.finalists = finalists;
    std::erase_if(finalists, [&](const Trial& trial) { return trial.seconds > 1.005 * result_.finalists[0].seconds; });
    result_.best = std::ranges::min(finalists, {}, [](const Trial& trial) { return trial.schedule.size(); });
  }

  const Task& task_;
  const Options& options_;
  Log log_;
  const TempDir cache_;  ///< Hundreds of candidates would crowd the user's kernels out of theirs.
  const int usable_jobs_ = halide_host_cpu_count();
  const Outline outline_;
  Breeder breeder_;
  Builds builds_;
  Examiner examiner_;
  TuneResult result_;
  std::vector<std::size_t> timed_;  ///< The places of this run's timed trials, the best first.
  std::deque<std::string> unasked_;
  std::deque<Trial> again_;
  std::deque<Trial> compiled_;
  std::optional<Trial> first_guess_;
  std::ptrdiff_t barren_at_ = -1;  ///< The number of trials when the breeder last had nothing new.
  bool awaits_old_best_ = false;   ///< The log's best stays the best until it has been tried again.
  double earlier_seconds_ = 0;
  double usual_build_seconds_ = 0;
  int builds_done_ = 0;
};

}  // namespace

TuneResult search(const Task& task, const Options& options) { return Search(task, options).run(); }

}  // namespace weft::tune
