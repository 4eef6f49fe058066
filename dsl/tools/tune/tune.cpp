#include "dsl/tools/tune/tune.h"

#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/device.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "dsl/tools/tune/breeder.h"
#include "dsl/tools/tune/builds.h"
#include "dsl/tools/tune/examiner.h"
#include "dsl/tools/tune/standings.h"
#include "dsl/tools/tune/structure.h"
#include "runtime/cuda/context.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/fail.h"

/// The processors that this process may use, whatever the size of its pool.
extern "C" int halide_host_cpu_count();

namespace weft::tune {
namespace {

constexpr std::size_t most_finalists = 5;

double memory_limit(const TuneOptions& options) {
  const auto memory = static_cast<double>(physical_memory());
  return options.max_bytes > 0 ? options.max_bytes : std::min(memory / 2, 0x1p33);
}

/// How many builds run side by side. A GPU's candidates are timed meanwhile, and each worker may hold a context there,
/// which takes up to half a GiB.
int jobs_for(const Target& target) {
  const int processors = halide_host_cpu_count();
  if (target.api() != Target::Api::cuda) return processors;
  return std::max(1, std::min(processors - 2, static_cast<int>(cuda::device_facts().memory_bytes >> 31)));
}

Error::Code code_of(Verdict failure) {
  if (failure == Verdict::wrong) return Error::internal;
  if (failure == Verdict::crashed) return Error::crash;
  return failure == Verdict::out_of_memory ? Error::memory_limit : Error::bad_schedule;
}

Conditions conditions_of(const Task& task, const Brief& brief, bool fast_math) {
  std::vector<std::string> params, given;
  for (const auto& [name, value] : brief.params) given.push_back(name + "=" + value);
  for (const auto& [name, value] : generator_params(task.algorithm)) params.push_back(name + "=" + value);
  const std::string& arch = task.target.arch();
  return {{"pipeline", task.algorithm.name()},
          {"parameters", fmt::to_string(fmt::join(params, ", "))},
          {"arguments", task.describe_arguments()},
          {"machine", task.processor.name},
          {"floats", fast_math ? "fast_math" : "exact"},
          {"space", brief.searched},
          {"target", task.target.halide() + (arch.empty() ? "" : " " + arch)},
          {"schedule_params", fmt::to_string(fmt::join(given, ", "))}};
}

std::vector<Space> spaces_of(const Task& task, const Brief& brief, const std::vector<Outline>& outlines) {
  ScheduleContext context = task.context();
  context.params = brief.params;
  std::vector<Space> spaces;
  for (const Start& start : brief.starts) spaces.push_back(space_of_file(start, context));
  if (brief.own) spaces.push_back(adopted_space("own", *brief.own, task, outlines[0]));
  if (brief.searches_structure) {
    spaces.push_back(structure_space(task, outlines,
                                     brief.pins ? std::optional(space_of_file(*brief.pins, context)) : std::nullopt));
  }
  return spaces;
}

class Search {
 public:
  Search(const Task& task, const Brief& brief, const TuneOptions& options)
      : task_(task),
        options_(options),
        standings_(options.log, conditions_of(task, brief, options.fast_math)),
        outlines_(brief.searches_structure ? outlines_of(task) : std::vector<Outline>()),
        breeder_(task, spaces_of(task, brief, outlines_), options.fast_math),
        builds_(task, cache_.path(), memory_limit(options)),
        examiner_(task, cache_.path(), memory_limit(options), [this] { return should_stop(); }) {
    // An autoscheduler would keep neither pins nor what a graph's kernel must say.
    if (brief.searches_structure && !brief.pins && !task.premises.is_step)
      std::ranges::copy(autoschedulers_for(task.target), std::back_inserter(unasked_));
    for (const Trial& trial : standings_.trials()) {
      // What ran out of time may have more of it now.
      if (trial.verdict == Verdict::out_of_time && Breeder::is_start(trial)) continue;
      breeder_.exclude(trial.schedule);
      if (std::erase(unasked_, trial.origin) > 0 && !trial.schedule.empty()) adopt(trial);
    }
    std::ranges::copy(standings_.former_leaders(), std::back_inserter(again_));
    for (const Trial& lead : brief.leads) {
      if (breeder_.exclude(lead.schedule)) again_.push_back({lead.origin, lead.genes, -1, lead.schedule});
    }
  }

  TuneResult run() && {
    while (!should_stop() && elapsed() < options_.budget - reserve() && !result_.is_exhausted) {
      start_builds();
      step();
    }
    is_winding_up_ = true;
    wind_up();
    update_result();
    return std::move(result_);
  }

 private:
  double elapsed() const { return options_.spent + seconds_since(start_); }
  bool is_interrupted() const { return options_.is_interrupted && options_.is_interrupted(); }
  /// The winner's checks are never cut short.
  bool should_stop() const { return is_interrupted() || (!is_winding_up_ && elapsed() > options_.budget); }
  bool outpaces_gpu() const { return task_.target.api() == Target::Api::cuda && jobs_ > 2; }
  const Trial* rival() const { return standings_.leader(); }

  double race_seconds() const {
    const double round = std::reduce(rival()->times.begin(), rival()->times.end());
    return std::min(std::clamp(0.02 * options_.budget, 0.2, 2.0) + 60 * round, 0.06 * options_.budget);
  }
  /// Most of it goes to compiling the guarded variant.
  double check_seconds() const {
    if (task_.premises.is_step && task_.cases.empty()) return 0;
    return check_seconds_ > 0 ? check_seconds_ : 0.3 + 1.5 * usual_build_seconds_;
  }
  /// For the race, and for checking the leader before it and perhaps another after it.
  double reserve() const {
    if (rival() == nullptr) return 0;
    const double checks = check_seconds() + std::min(check_seconds(), 0.04 * options_.budget);
    return std::min(race_seconds() + checks, 0.4 * options_.budget);
  }

  void update_result() {
    result_.trials = standings_.trials();
    result_.resumed = standings_.resumed();
    result_.pipeline = task_.algorithm.name();
    result_.hardware = task_.hardware();
    result_.search_seconds = elapsed();
    result_.best = winner_ ? winner_ : standings_.best();
    result_.is_checked = result_.best && checked_.contains(result_.best->schedule);
    result_.file = result_.best ? task_.file_of(result_) : "";
  }

  void report_progress() {
    last_word_ = Clock::now();
    if (!options_.progress) return;
    update_result();
    options_.progress(result_);
  }

  bool is_first_guess(const Trial& trial) const { return trial.schedule == first_guess_->schedule; }
  bool awaits_first_guess() const {
    const auto is_it = std::bind_front(&Search::is_first_guess, this);
    return std::ranges::any_of(compiled_, is_it) || std::ranges::any_of(builds_.candidates(), is_it);
  }

  void step() {
    const bool has_time = !is_winding_up_ || rival() == nullptr || elapsed() < options_.budget - race_seconds() ||
                          std::ranges::any_of(compiled_, std::bind_front(&Search::is_first_guess, this));
    const bool examines = examiner_.is_ready() && !compiled_.empty() && has_time;
    if (examiner_.has_reference()) confirm_earlier();
    if (examines && !is_interrupted()) examine_next();
    builds_.collect(/*may_wait=*/!examines);
    if (seconds_since(last_word_) > 0.5) report_progress();
  }

  void start_builds() {
    while (builds_.size() < jobs_ && !should_stop()) {
      if (first_guess_ && !has_started_reference_) {
        start_reference();
        continue;
      }
      const bool is_backed_up = std::ssize(compiled_) >= std::max(jobs_ / 2, 4);
      const bool is_stalled = standings_.trials_since_gain() > 60;
      if ((is_backed_up || is_stalled) && ask_autoscheduler()) continue;
      if (is_backed_up) return;
      if (start_candidate() || ask_autoscheduler()) continue;
      result_.is_exhausted = builds_.size() == 0 && compiled_.empty() && standings_.unconfirmed().empty();
      return;
    }
  }

  void start_reference() {
    has_started_reference_ = true;
    builds_.run_reference([this](std::vector<Tensors> outputs) { examiner_.expect(std::move(outputs)); });
  }

  /// They are slow and seldom win, so they get only a processor that the candidates have no use for.
  bool ask_autoscheduler() {
    if (unasked_.empty() || !first_guess_ || builds_.count(Builds::Kind::autoscheduler) > 0) return false;
    builds_.autoschedule(unasked_.front(), 0.15 * options_.budget, [this](const Trial& trial, double) {
      trial.verdict == Verdict::pending ? adopt(trial) : record(trial);
    });
    unasked_.pop_front();
    return true;
  }

  void adopt(const Trial& trial) {
    breeder_.add(adopted_space(trial.origin, task_.evaluate(trial.schedule), task_, outlines_[0]));
    barren_at_ = -1;
  }

  std::vector<Trial> next_candidates() {
    if (!again_.empty()) {
      Trial trial = again_.front();
      again_.pop_front();
      trial.verdict = Verdict::pending;
      return {trial};
    }
    const std::vector<Trial>& trials = standings_.trials();
    if (barren_at_ == std::ssize(trials)) return {};
    // Failed trials serve as parents only when no other is on its way.
    const bool awaits_first = rival() == nullptr && (builds_.count(Builds::Kind::candidate) > 0 || !compiled_.empty());
    const int children = awaits_first ? 0 : outpaces_gpu() ? 1 : 2;
    std::vector<Trial> next = breeder_.next(trials, elapsed() / options_.budget, children);
    if (next.empty()) barren_at_ = std::ssize(trials);
    return next;
  }

  bool start_candidate() {
    const std::vector<Trial> trials = next_candidates();
    if (trials.empty()) return false;
    const Trial& first = trials[0];
    const bool preloads = outpaces_gpu() && first_guess_;
    if (!first_guess_) first_guess_ = first;
    Ranking ranking{.forecast = Forecast::from(standings_.trials()), .seconds = 0.1 * usual_build_seconds_};
    if (rival() != nullptr) ranking.best = *rival();
    if (first.parent >= 0) ranking.parent = standings_.trials()[first.parent];
    const bool is_patient = rival() == nullptr || Breeder::is_start(first);
    const auto take = [this](const Trial& trial, double seconds) {
      if (trial.verdict != Verdict::pending) return record(trial);
      usual_build_seconds_ += (seconds - usual_build_seconds_) / std::min(++builds_done_, 8);
      compiled_.push_back(trial);
    };
    const auto pass = [this](const Trial& trial) {
      breeder_.release(trial);
      barren_at_ = -1;
    };
    const double seconds = is_patient ? compile_limits().seconds : 3 + 3 * usual_build_seconds_;
    builds_.compile(trials, ranking, seconds, preloads, take, pass);
    return true;
  }

  /// Many processors compile faster than one GPU loads and times, so the candidates with the best prospects go first.
  /// Those are the first guess, the other seeds, and then the children of the fastest.
  double prospects_of(const Trial& trial) const {
    if (trial.parent < 0) return is_first_guess(trial) ? -1 : 0;
    const Trial& parent = standings_.trials()[trial.parent];
    return parent.verdict == Verdict::timed ? parent.score : HUGE_VAL;
  }

  /// Makes room for children of the leader.
  void drop_stale() {
    if (rival() == nullptr || std::ssize(compiled_) < 4) return;
    std::erase_if(compiled_, [&](const Trial& trial) {
      const bool is_stale = prospects_of(trial) > 1.3 * rival()->score;
      if (is_stale) breeder_.release(trial);
      return is_stale;
    });
    barren_at_ = -1;
  }

  void examine_next() {
    const auto next = std::ranges::min_element(compiled_, {}, std::bind_front(&Search::prospects_of, this));
    Trial trial = *next;
    compiled_.erase(next);
    builds_.hold_during([&] { examiner_.examine(trial, rival(), options_.budget / 2); });
    trial.verdict == Verdict::pending ? compiled_.push_back(trial) : record(trial, examiner_.has_reference());
    drop_stale();
  }

  /// Compares what was timed before the reference had run.
  void confirm_earlier() {
    for (const std::size_t place : standings_.unconfirmed()) {
      if (is_interrupted()) return;
      Trial trial = standings_.trials()[place];
      examiner_.verify(trial, /*in_full=*/rival() == &standings_.trials()[place]);
      if (trial.verdict == Verdict::pending) return;
      standings_.confirm(place, trial);
      retry_if_inexact(trial);
      report_progress();
    }
  }

  /// Whether it is a fault or the algorithm's conditioning shows in the same schedule with exact floats.
  void retry_if_inexact(const Trial& trial) {
    if (trial.verdict != Verdict::inexact) return;
    breeder_.distrust_fast_math();
    breeder_.urge(trial.origin, trial.genes);
    barren_at_ = -1;
  }

  void record(const Trial& trial, bool is_confirmed = true) {
    standings_.add(trial, elapsed(), is_confirmed);
    retry_if_inexact(trial);
    report_progress();
  }

  /// Steps until a condition holds. False if the search is interrupted first.
  bool wait_until(const std::function<bool()>& holds) {
    while (!holds() && !is_interrupted()) step();
    return holds();
  }

  /// Checks a trial in full and at awkward sizes. What is still being compiled is timed meanwhile.
  bool passes_checks(Trial trial) {
    examiner_.verify(trial, /*in_full=*/true);
    if (trial.verdict == Verdict::timed && check_seconds() > 0) {
      const auto result = std::make_shared<std::optional<Trial>>();
      builds_.check(trial, [this, result](const Trial& checked, double seconds) {
        *result = checked;
        check_seconds_ = seconds;
      });
      if (!wait_until([&] { return result->has_value(); })) return false;
      trial = **result;
    }
    if (trial.verdict == Verdict::timed) {
      checked_.insert(trial.schedule);
    } else if (trial.verdict != Verdict::pending) {
      record(trial);
    }
    return trial.verdict == Verdict::timed;
  }

  /// Returns the first leader that passes its checks.
  std::optional<Trial> checked_leader() {
    for (int failures = 0; rival() != nullptr && !is_interrupted(); ++failures) {
      Trial leader = *rival();
      if (passes_checks(leader)) return leader;
      if (is_interrupted()) break;
      // Its kin would most likely fail in the same way, and each check takes long.
      if (failures >= 1) standings_.withdraw(std::not_fn(Breeder::is_start));
      const auto is_it_inexact = [&](const Trial& trial) {
        return trial.verdict == Verdict::inexact && trial.schedule == leader.schedule;
      };
      if (!options_.fast_math || leader.genes.contains(exact_gene) ||
          std::ranges::none_of(standings_.trials(), is_it_inexact))
        continue;
      stop_building();
      standings_.withdraw([&](const Trial& trial) { return uses_fast_math(task_.evaluate(trial.schedule)); });
      start_candidate();
      wait_until([&] { return builds_.size() == 0; });
      while (!compiled_.empty() && !is_interrupted()) examine_next();
    }
    return std::nullopt;
  }

  void stop_building() {
    std::ranges::copy(builds_.candidates(), std::back_inserter(compiled_));
    builds_.abandon();
    for (const Trial& trial : std::exchange(compiled_, {})) {
      if (Breeder::is_start(trial)) result_.missed.push_back(origin_of(trial));
    }
  }

  void wind_up() {
    if (rival() != nullptr && !is_interrupted()) {
      if (!has_started_reference_) start_reference();
      // What was only quicker to compile must not win for want of the first guess.
      wait_until(
          [&] { return !awaits_first_guess() && examiner_.has_reference() && standings_.unconfirmed().empty(); });
    }
    if (!standings_.awaits_old_best()) winner_ = checked_leader();
    stop_building();
    if (winner_) race();
    if (!winner_ && !standings_.best()) winner_ = guess();
  }

  /// The first starting point, for a search that has timed nothing.
  Trial guess() {
    const std::vector<Trial>& trials = standings_.trials();
    if (!first_guess_) {
      for (const Trial& trial : breeder_.next(trials, 0)) first_guess_ = trial;
    }
    const auto rounds_too_much = [&](const Trial& trial) {
      return trial.verdict == Verdict::inexact && is_first_guess(trial);
    };
    if (first_guess_ && std::ranges::any_of(trials, rounds_too_much)) first_guess_ = breeder_.exact_twin(*first_guess_);
    // The limits on a candidate's time follow the budget, so to pass one is no fault of the guess.
    const auto failure = std::ranges::find_if(trials, [&](const Trial& trial) {
      return trial.verdict != Verdict::timed &&
             (!first_guess_ || (is_first_guess(trial) && trial.verdict != Verdict::out_of_time));
    });
    if (failure == trials.end()) return first_guess_.value();
    fail(code_of(failure->verdict), "no candidate ran correctly; the first, from {}, was {}\n{}", origin_of(*failure),
         name_of(failure->verdict), failure->detail);
  }

  /// The leaders, the winner so far, the first guess and the best start.
  std::vector<Trial> finalists() const {
    std::vector<Trial> chosen;
    bool has_start = false;
    for (const std::size_t place : standings_.timed()) {
      const Trial& trial = standings_.trials()[place];
      const bool leads = chosen.size() < most_finalists && trial.score < 1.1 * rival()->score;
      const bool is_yardstick = (!has_start && Breeder::is_start(trial)) || is_first_guess(trial);
      if (leads || trial.schedule == winner_->schedule || (is_yardstick && trial.score < 2 * rival()->score))
        chosen.push_back(trial);
      has_start |= Breeder::is_start(trial);
    }
    return chosen;
  }

  /// Times the finalists again, in turn. Of those that tie, the shortest file wins, if there is time to check it.
  void race() {
    std::vector<Trial> raced = examiner_.race(finalists(), std::min(race_seconds(), options_.budget - elapsed()));
    if (raced.empty()) return;
    std::ranges::stable_sort(raced, {}, &Trial::seconds);
    result_.finalists = raced;
    winner_ = *std::ranges::find(raced, winner_->schedule, &Trial::schedule);
    std::erase_if(raced, [&](const Trial& trial) { return trial.seconds > 1.005 * result_.finalists[0].seconds; });
    const Trial fastest = std::ranges::min(raced, {}, [](const Trial& trial) { return trial.schedule.size(); });
    const bool is_worth_it =
        elapsed() + check_seconds() < 1.02 * options_.budget || fastest.seconds < 0.85 * winner_->seconds;
    if (fastest.schedule != winner_->schedule && is_worth_it && passes_checks(fastest)) winner_ = fastest;
  }

  const Clock::time_point start_ = Clock::now();
  const Task& task_;
  const TuneOptions& options_;
  Standings standings_;
  const TempDir cache_;  ///< Hundreds of candidates would crowd the user's kernels out of theirs.
  const int jobs_ = jobs_for(task_.target);
  const std::vector<Outline> outlines_;
  Breeder breeder_;
  Builds builds_;
  Examiner examiner_;
  TuneResult result_;
  std::deque<std::string> unasked_;
  std::deque<Trial> again_;
  std::deque<Trial> compiled_;
  std::optional<Trial> first_guess_;
  std::optional<Trial> winner_;
  std::set<std::string> checked_;  ///< The schedules that have passed every check.
  std::ptrdiff_t barren_at_ = -1;  ///< The number of trials when the breeder last had nothing new.
  bool has_started_reference_ = false;
  bool is_winding_up_ = false;
  Clock::time_point last_word_ = start_;
  double usual_build_seconds_ = 0;
  double check_seconds_ = 0;  ///< Of the last check.
  int builds_done_ = 0;
};

}  // namespace

void check_budget(double budget) {
  if (!std::isfinite(budget) || budget <= 0) fail("the budget {} is not a length of time", budget);
}

TuneResult search(const Task& task, const Brief& brief, const TuneOptions& options) {
  return Search(task, brief, options).run();
}

}  // namespace weft::tune
