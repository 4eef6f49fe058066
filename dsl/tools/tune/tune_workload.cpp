#include <fmt/ranges.h>
#include <weft/progress.h>
#include <weft/report.h>

#include <cmath>
#include <set>

#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/tune.h"
#include "runtime/cache/cache.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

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

/// Makes the `param`s of the chosen schedule the whole space.
void start_from_choice(tune::Options& search, const Workload& workload) {
  if (search.no_shipped) throw Error(Error::bad_argument, "-s searches only its own file", "leave --no-shipped out");
  const NamedSchedule named = workload.schedule(search.schedule);
  const Schedule schedule = workload.evaluate(named);
  search.starts = {tune::space_of_file(named.name, named.file, workload.context())};
  search.searches_structure = false;
  search.schedule_params = given_params({named}, workload.context());
  // A mistake in the file is the user's to mend, so it must show here and not as a candidate's failure.
  explain_schedule(workload.algorithm(), schedule, workload.target(), {workload.shapes(), workload.scalars()});
  search.searched = fmt::format("{} {}", named.name, content_hash(to_string(schedule)));
  if (!search.fast_math && tune::uses_fast_math(schedule))
    workload.note(fmt::format("the fast_math of {} is left out; --fast-math keeps it", named.name));
}

/// Starts a search of loop structures from the shipped schedules, or from the generator's own.
void start_from_catalog(tune::Options& search, const Workload& workload) {
  const ScheduleContext context = workload.context();
  std::vector<NamedSchedule> starts;
  if (search.no_shipped) {
    search.searched = "structure, with no shipped schedule";
  } else if (workload.has_own_schedule()) {
    try {
      search.own = own_schedule(workload.algorithm()).evaluate(context);
    } catch (const Error& error) {
      workload.note(fmt::format("the generator's own schedule is left out: {}", error.what()));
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

}  // namespace

std::map<std::string, int> TuneResult::count_verdicts() const {
  std::map<std::string, int> counts;
  for (const tune::Trial& trial : trials) ++counts[name_of(trial.verdict)];
  return counts;
}

TuneResult tune_schedule(const Workload& workload, const TuneOptions& options) {
  const Workload stated = workload.with_stated_layout();
  if (!std::isfinite(options.budget) || options.budget <= 0)
    fail("the budget {} is not a length of time", options.budget);
  const std::string title = fmt::format("tuning for {:g} s", options.budget);
  ProgressStep step(title);
  tune::Options search{options};
  const tune::Processor processor = tune::find_processor(stated.target().api());
  if (std::holds_alternative<std::monostate>(options.schedule)) {
    start_from_catalog(search, stated);
  } else {
    start_from_choice(search, stated);
  }
  tune::Task task{stated.algorithm(), stated.target(), stated.inputs(), processor,
                  stated.context().interleaved_channels};
  // A task's inputs are on the CPU.
  for (auto& [name, tensor] : task.inputs) {
    if (tensor.device() != Device::cpu) tensor = tensor.to(Device::cpu);
  }
  const auto with_file = [&](TuneResult result) {
    result.pipeline = task.algorithm.name();
    if (result.best)
      result.file = task.file_of(result.best->schedule, result.best->seconds, format_size(stated.options().size));
    return result;
  };
  search.progress = [&](const TuneResult& result) {
    step.rename(fmt::format("{}: {} tried, {}", title, result.trials.size(),
                            result.best ? "best " + format_seconds(result.best->seconds) : "none timed yet"));
    if (options.progress) options.progress(with_file(result));
  };
  return with_file(tune::search(task, search));
}

}  // namespace weft
