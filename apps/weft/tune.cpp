#include "dsl/tools/tune/tune.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include <weft/command.h>
#include "apps/weft/workload.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"
#include "dsl/tools/report/report.h"
#include "dsl/tools/report/tune_page.h"
#include "runtime/cache/cache.h"
#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"

namespace weft::cli {
namespace {

using tune::Trial;
using tune::Verdict;

double parse_budget(const std::string& text) {
  const std::map<std::string, double> units = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !units.contains(end) || !std::isfinite(number) || number <= 0) {
    throw Error(Error::bad_argument, fmt::format("--budget {} is not a length of time", text), "write 90s, 5m or 1.5h");
  }
  return number * units.at(end);
}

void check_files(const Options& options) {
  if (options.outputs.size() > 1) throw Error(Error::bad_argument, "tune writes one file", "give -o once");
  if (options.schedules.size() > 1)
    throw Error(Error::bad_argument, "tune searches one file", "give -s once, or leave it out");
  if (!options.schedules.empty() && options.no_shipped)
    throw Error(Error::bad_argument, "-s searches only its own file", "leave --no-shipped out");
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

/// The values that -D gives to the params of these files.
std::string given_params(const std::vector<NamedSchedule>& starts, const ScheduleContext& context) {
  std::set<std::string> given;
  for (const NamedSchedule& named : starts) {
    for (const ScheduleFile::Param& param : named.file.params(context)) {
      if (context.params.contains(param.name)) given.insert(param.name + "=" + context.params.at(param.name));
    }
  }
  return fmt::to_string(fmt::join(given, ", "));
}

void add_starts(tune::Options& search, const Options& options, const Workload& workload) {
  const ScheduleContext context = workload.context();
  if (!options.schedules.empty()) {
    const NamedSchedule named = workload.schedule(chosen_schedule(options));
    search.starts = {tune::space_of_file(named.name, named.file, context)};
    search.searches_structure = false;
    search.schedule_params = given_params({named}, context);
    // A mistake in the file is the user's to mend, and is no candidate's.
    explain_schedule(workload.algorithm(), named.file.evaluate(context), workload.target(),
                     {workload.shapes(), workload.scalars()});
    search.searched = fmt::format("{} {}", named.name, content_hash(to_string(named.file.evaluate(context))));
    if (!options.fast_math && tune::uses_fast_math(named.file.evaluate(context))) {
      fmt::print(stderr, "note: the fast_math of {} is left out; --fast-math keeps it\n", named.name);
    }
    return;
  }
  std::vector<NamedSchedule> starts;
  if (options.no_shipped) {
    search.searched = "structure, with no shipped schedule";
  } else if (workload.has_own_schedule()) {
    try {
      search.own = own_schedule(workload.algorithm()).evaluate(context);
    } catch (const Error& error) {
      fmt::print(stderr, "note: the generator's own schedule is left out: {}\n", error.what());
    }
  } else {
    starts = workload.shipped();
    std::erase_if(starts, [&](const NamedSchedule& named) { return !named.file.applies(context); });
  }
  check_defines(workload.options(), workload.parameter_names(starts));
  search.schedule_params = given_params(starts, context);
  for (const NamedSchedule& named : starts)
    search.starts.push_back(tune::space_of_file(named.name, named.file, context));
}

/// Shows how the search goes, and keeps the best so far in the output's file.
class Reporter {
 public:
  Reporter(const Options& options, const tune::Task& task, const tune::Options& search)
      : options_(options), task_(task), search_(search) {}

  std::string file_of(const Trial& trial) const { return task_.file_of(trial.schedule, trial.seconds, options_.size); }

  void update(const tune::Result& result) {
    if (seen_ == 0 && result.resumed > 0) say(fmt::format("resuming after {} candidates", result.resumed));
    for (seen_ = std::max<std::size_t>(seen_, result.resumed); seen_ < result.trials.size(); ++seen_) {
      const Trial& trial = result.trials[seen_];
      if (trial.verdict != Verdict::wrong) continue;
      ++wrong_;
      say(fmt::format(
          "a bug in Weft: a candidate is wrong, and was dropped: {}\nplease report it, with this schedule:\n{}",
          trial.detail, trial.schedule));
    }
    const bool is_better = result.best && result.best->schedule != best_;
    if (is_better) best_ = result.best->schedule;
    std::error_code missing;
    const bool has_file = !options_.outputs.empty() && !std::filesystem::is_other(options_.outputs[0], missing);
    if (is_better && has_file) write_file(options_.outputs[0], file_of(*result.best));

    const double now = tune::seconds_since(search_.start);
    if (!is_better && !is_terminal_ && now < last_line_ + std::max(5.0, search_.budget / 20)) return;
    last_line_ = now;
    const std::string best =
        result.best ? fmt::format("best {} ({})", format_seconds(result.best->seconds), result.best->origin)
                    : "none timed yet";
    const std::string line =
        fmt::format("{:5.1f} s of {:g}: {} tried, {}", now, search_.budget, result.trials.size(), best);
    if (is_terminal_ && !is_better) {
      fmt::print(stderr, "\r\033[K{}", line);
    } else {
      say(line);
    }
  }

  void say(const std::string& line) const { fmt::print(stderr, "{}{}\n", is_terminal_ ? "\r\033[K" : "", line); }
  int wrong() const { return wrong_; }

 private:
  const Options& options_;
  const tune::Task& task_;
  const tune::Options& search_;
  const bool is_terminal_ = isatty(STDERR_FILENO) == 1;
  std::size_t seen_ = 0;
  std::optional<std::string> best_;
  double last_line_ = 0;
  int wrong_ = 0;
};

std::map<std::string, int> count_verdicts(const tune::Result& result) {
  std::map<std::string, int> counts;
  for (const Trial& trial : result.trials) ++counts[name_of(trial.verdict)];
  return counts;
}

void sum_up(const Reporter& reporter, const tune::Result& result, double seconds) {
  std::vector<std::string> counts;
  for (auto [verdict, count] : count_verdicts(result)) {
    std::string words = verdict;
    std::ranges::replace(words, '_', ' ');
    counts.push_back(fmt::format("{} {}", count, words));
  }
  reporter.say(fmt::format("{} after {:.1f} s: {}",
                           noted_signal() != 0   ? "interrupted"
                           : result.is_exhausted ? "nothing was left to try"
                                                 : "done",
                           seconds, counts.empty() ? "no candidate" : fmt::to_string(fmt::join(counts, ", "))));
  if (!result.missed.empty() && noted_signal() == 0) {
    reporter.say(fmt::format("note: the budget was too short for {}", fmt::join(result.missed, ", ")));
  }
  if (result.best->verdict != Verdict::timed) {
    reporter.say(
        fmt::format("warning: no candidate was timed, so this is only the first guess ({})\nhint: give it longer",
                    result.best->origin));
  }
}

Json to_json(const tune::Result& result, const std::string& file, double seconds) {
  Json finalists = Json::array();
  for (const Trial& trial : result.finalists)
    finalists.push_back({{"origin", trial.origin}, {"seconds", trial.seconds}});
  return {{"schedule", file},
          {"origin", result.best->origin},
          {"seconds", result.best->verdict == Verdict::timed ? Json(result.best->seconds) : Json()},
          {"search_seconds", seconds},
          {"candidates", result.trials.size()},
          {"resumed", result.resumed},
          {"verdicts", count_verdicts(result)},
          {"finalists", finalists}};
}

}  // namespace

int tune_schedule(const Options& given) {
  tune::Options search{.budget = parse_budget(given.budget), .fast_math = given.fast_math, .log = given.log};
  check_files(given);
  // Children can use the GPU only while this process has not opened its driver, so one of them finds the architecture.
  Options options = given;
  const Target::Api api = Target(options.target, options.target.find("cuda") == std::string::npos ? "" : "sm_80").api();
  const tune::Processor processor = tune::find_processor(api);
  if (options.arch.empty()) options.arch = processor.arch;
  const Workload workload = load_workload(options);
  add_starts(search, options, workload);
  const tune::Task task{workload.algorithm(), workload.target(), workload.inputs(), processor};

  Reporter reporter(options, task, search);
  search.progress = [&](const tune::Result& result) { reporter.update(result); };
  search.is_interrupted = [] { return noted_signal() != 0; };
  note_signals_only();  // A signal ends the search, which then writes its results.
  const tune::Result result = tune::search(task, search);
  const double seconds = tune::seconds_since(search.start);
  sum_up(reporter, result, seconds);

  const std::string file = reporter.file_of(*result.best);
  if (!options.outputs.empty()) write_result(options.outputs[0], file, result.best->verdict == Verdict::timed);
  if (!options.html.empty())
    write_file(options.html, report::tune_page("Tuning " + task.algorithm.name(), result, file));
  if (options.json) {
    print_json(to_json(result, file, seconds));
  } else if (options.outputs.empty()) {
    fmt::print("{}", file);
  } else if (const Table table = report::finalists_table(result); table.rows.size() > 1) {
    print_table(table.rows, table.alignment);
  }
  constexpr int signalled = 128;
  return reporter.wrong() > 0  ? static_cast<int>(Error::Kind::internal)
         : noted_signal() != 0 ? signalled + noted_signal()
                               : 0;
}

}  // namespace weft::cli
