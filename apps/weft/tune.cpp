#include <fmt/ranges.h>
#include <weft/command.h>
#include <weft/files.h>
#include <weft/number.h>
#include <weft/report.h>
#include <weft/tune_graph.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "apps/status_line.h"
#include "apps/weft/workload.h"

namespace weft::cli {
namespace {

using tune::Trial;
using tune::Verdict;

double parse_budget(const std::string& text) {
  const std::map<std::string, double> units = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const std::size_t unit = text.find_last_of("0123456789.") + 1;
  const double number = parse_number<double>(text.substr(0, unit)).value_or(0);
  if (!units.contains(text.substr(unit)) || !std::isfinite(number) || number <= 0) {
    throw Error(Error::bad_argument, fmt::format("--budget {} is not a length of time", text), "write 90s, 5m or 1.5h");
  }
  return number * units.at(text.substr(unit));
}

void check_files(const Options& options) {
  if (options.outputs.size() > 1) throw Error(Error::bad_argument, "tune writes one file", "give -o once");
  if (options.schedules.size() > 1)
    throw Error(Error::bad_argument, "tune searches one file", "give -s once, or leave it out");
  if (!options.outputs.empty()) claim_output(options.outputs[0], "the schedule");
  if (!options.log.empty()) claim_output(options.log, "the log");
  if (!options.html.empty()) claim_output(options.html, "the page");
}

/// A guess that was never timed must not replace what a person or an earlier search has written.
void write_result(const std::string& path, const std::string& file, bool was_timed) {
  std::error_code missing;
  if (was_timed || !std::filesystem::is_regular_file(path, missing) || std::filesystem::is_empty(path, missing)) {
    write_file(path, file);
  } else {
    fmt::print(stderr, "note: {} is left as it is, since a guess does not replace a schedule\n", path);
  }
}

/// Announces each better schedule, and keeps it in the output's file.
class Reporter {
 public:
  Reporter(const Options& options, double budget) : options_(options), budget_(budget) {}

  void update(const TuneResult& result) {
    if (!std::exchange(has_begun_, true) && result.resumed > 0)
      say(fmt::format("resuming after {} candidates", result.resumed));
    for (std::size_t i = result.resumed; i < result.trials.size(); ++i) {
      const Trial& trial = result.trials[i];
      if (trial.verdict != Verdict::wrong || !wrong_.insert(i).second) continue;
      say(fmt::format(
          "a bug in Weft: a candidate is wrong, and was dropped: {}\nplease report it, with this schedule:\n{}",
          trial.detail, trial.schedule));
    }
    const bool is_better = result.best && result.best->schedule != best_;
    if (is_better) best_ = result.best->schedule;
    std::error_code missing;
    const bool has_file = !options_.outputs.empty() && !std::filesystem::is_other(options_.outputs[0], missing);
    if (is_better && has_file) write_file(options_.outputs[0], result.file);

    if (!is_better) return;
    say(fmt::format("{:5.1f} s of {:g}: {} tried, best {} ({})", result.search_seconds, budget_, result.trials.size(),
                    format_seconds(result.best->seconds), origin_of(*result.best)));
  }

  bool has_seen_a_bug() const { return !wrong_.empty(); }

 private:
  const Options& options_;
  const double budget_;
  bool has_begun_ = false;
  std::optional<std::string> best_;
  std::set<std::size_t> wrong_;
};

void sum_up(const TuneResult& result) {
  std::vector<std::string> counts;
  for (auto [verdict, count] : result.count_verdicts()) {
    std::string words = verdict;
    std::ranges::replace(words, '_', ' ');
    counts.push_back(fmt::format("{} {}", count, words));
  }
  say(fmt::format("{} after {:.1f} s: {}",
                  noted_signal() != 0   ? "interrupted"
                  : result.is_exhausted ? "nothing was left to try"
                                        : "done",
                  result.search_seconds, counts.empty() ? "no candidate" : fmt::to_string(fmt::join(counts, ", "))));
  if (!result.missed.empty() && noted_signal() == 0) {
    say(fmt::format("note: the budget was too short for {}", fmt::join(result.missed, ", ")));
  }
  if (result.best->verdict != Verdict::timed) {
    say(fmt::format("warning: no candidate was timed, so this is only the first guess ({})\nhint: give it longer",
                    origin_of(*result.best)));
  }
}

/// Once a search has begun, a signal ends only the search, so that the command can still write its results.
bool is_interrupted() {
  note_signals_only();
  return noted_signal() != 0;
}

int status_after_search() {
  constexpr int signalled = 128;
  return noted_signal() != 0 ? signalled + noted_signal() : 0;
}

/// Takes every size with no name but the first out of the options.
std::vector<Size> take_other_sizes(Options& options) {
  std::vector<Size> sizes;
  bool is_first = true;
  std::erase_if(options.sizes, [&](const std::string& text) {
    if (text.find('=') != std::string::npos || std::exchange(is_first, false)) return false;
    sizes.push_back(parse_size(text));
    return true;
  });
  return sizes;
}

}  // namespace

int graph_tune(const Options& options) {
  const double budget = parse_budget(options.budget);
  if (!options.html.empty()) claim_output(options.html, "the page");
  const GraphWorkload workload = load_graph_workload(options);
  const GraphTuning result =
      tune_graph(workload.graph(), {graph_options(options), budget, workload.dims(), nullptr, is_interrupted});
  if (!options.html.empty()) write_file(options.html, to_html(result));
  print(result, options);
  return status_after_search();
}

int tune_schedule(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const double budget = parse_budget(options.budget);
  check_files(options);
  Options first = options;
  const std::vector<Size> other_sizes = take_other_sizes(first);
  WorkloadOptions settings = workload_options(first);
  settings.fast_math &= options.schedules == std::vector<std::string>{"auto"};  // Otherwise it is for the search alone.
  const Workload workload = load_workload(options.pipeline, settings);

  // A generator's first build may outlast a short budget, and must leave some of it for the search.
  const double loading = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  Reporter reporter(options, budget);
  const TuneResult result =
      weft::tune_schedule(workload, {.budget = budget,
                                     .spent = std::min(loading, budget / 2),
                                     .fast_math = options.fast_math,
                                     .schedule = chosen_schedule(options),
                                     .no_shipped = options.no_shipped,
                                     .log = options.log,
                                     .is_interrupted = is_interrupted,
                                     .progress = [&](const TuneResult& so_far) { reporter.update(so_far); },
                                     .pins = options.pins.empty() ? ScheduleChoice() : options.pins,
                                     .sizes = other_sizes});
  sum_up(result);

  if (!options.outputs.empty()) write_result(options.outputs[0], result.file, result.best->verdict == Verdict::timed);
  if (!options.html.empty()) write_file(options.html, to_html(result));
  fmt::print("{}", options.json ? to_json(result) : options.outputs.empty() ? result.file : to_string(result));
  return reporter.has_seen_a_bug() ? static_cast<int>(Error::Kind::internal) : status_after_search();
}

}  // namespace weft::cli
