#include <fmt/ranges.h>
#include <weft/progress.h>
#include <weft/report.h>

#include <algorithm>
#include <cmath>

#include "dsl/kernel/autoschedule/pins.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/jobs.h"
#include "dsl/tools/tune/structure.h"
#include "runtime/cache/cache.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

/// Makes a file a start, and notes the values that -D gives to its params.
tune::Start take_file(tune::Brief& brief, const NamedSchedule& named, const ScheduleContext& context) {
  for (const ScheduleFile::Param& param : named.file.params(context)) {
    if (context.params.contains(param.name)) brief.params[param.name] = context.params.at(param.name);
  }
  return tune::start_of(named.name, named.file, context);
}

/// Makes the `param`s of the chosen schedule the whole space.
tune::Brief start_from_choice(const Workload& workload, const TuneOptions& options) {
  if (options.no_shipped) throw Error(Error::bad_argument, "-s searches only its own file", "leave --no-shipped out");
  const NamedSchedule named = workload.schedule(options.schedule);
  const Schedule schedule = workload.evaluate(named);
  tune::Brief brief{.searches_structure = false,
                    .searched = fmt::format("{} {}", named.name, content_hash(to_string(schedule)))};
  brief.starts = {take_file(brief, named, workload.context())};
  // A mistake in the file is the user's to mend, so it must show here and not as a candidate's failure.
  explain_schedule(workload.algorithm(), schedule, workload.target(), {workload.shapes(), workload.scalars()});
  if (!options.fast_math && tune::uses_fast_math(schedule))
    workload.note(fmt::format("the fast_math of {} is left out; --fast-math keeps it", named.name));
  return brief;
}

/// Makes the space what the rules can add to a partial schedule.
tune::Brief start_from_pins(const Workload& workload, const TuneOptions& options, const tune::Task& task) {
  if (!std::holds_alternative<std::monostate>(options.schedule))
    throw Error(Error::bad_argument, "-s searches only its own file, and --pin completes one", "give one or the other");
  const NamedSchedule named = workload.schedule(options.pins);
  const Schedule schedule = workload.evaluate(named);
  tune::Brief brief{.searched = fmt::format("structure, with the pins {}", content_hash(to_string(schedule)))};
  brief.pins = take_file(brief, named, workload.context());
  brief.pins->keeps_floats = true;
  // As above, a mistake must show now, and at its line.
  rules::Outline outline = tune::outlines_of(task).front();
  rules::add_pins(outline, task.algorithm, task.target, brief.pins->text, schedule);
  return brief;
}

/// Starts a search of loop structures from the shipped schedules, or from the generator's own if it suits the target.
tune::Brief start_from_catalog(const Workload& workload, const TuneOptions& options) {
  const ScheduleContext context = workload.context();
  tune::Brief brief;
  std::vector<NamedSchedule> starts;
  if (options.no_shipped) {
    brief.searched = "structure, with no shipped schedule";
  } else if (workload.has_own_schedule()) {
    try {
      if (workload.schedules_itself()) brief.own = own_schedule(workload.algorithm()).evaluate(context);
    } catch (const Error& error) {
      workload.note(fmt::format("the generator's own schedule is left out: {}", error.what()));
    }
  } else {
    starts = workload.shipped();
    std::erase_if(starts, [&](const NamedSchedule& named) { return !named.file.applies(context); });
  }
  check_defines(workload.options(), workload.parameter_names(starts));
  for (const NamedSchedule& named : starts) brief.starts.push_back(take_file(brief, named, context));
  return brief;
}

tune::Task task_of(const Workload& workload, const TuneOptions& options) {
  const WorkloadOptions& given = workload.options();
  tune::Task task{.algorithm = workload.algorithm(),
                  .target = workload.target(),
                  .inputs = workload.inputs(),
                  .interleaved_channels = workload.context().interleaved_channels,
                  .seed = given.seed};
  for (auto& [name, tensor] : task.inputs) tensor = tensor.to(Device::cpu);
  std::vector<std::string> sizes = {given.size.empty() && !options.sizes.empty() ? "its usual size"
                                                                                 : format_size(given.size)};
  for (const Size& size : options.sizes) {
    task.other_sizes.push_back(workload.with_size(size).inputs());
    sizes.push_back(format_size(size));
  }
  task.sizes = fmt::to_string(fmt::join(sizes, ", "));
  // Each worker can make random inputs sooner than it could be sent them.
  const auto is_buffer = [](const auto& input) { return input.second.rank() > 0; };
  return given.input_files.empty() && std::ranges::none_of(given.inputs, is_buffer) ? task.hollow() : task;
}

/// Has each size searched apart, and then all at once from those winners, for each kind of hardware that answered.
TuneResult search_by_jobs(const tune::Task& task, const tune::Brief& brief, const TuneOptions& options) {
  if (!options.log.empty()) throw Error(Error::bad_argument, "a log is for a search on this machine", "leave it out");
  const auto job_of = [&](const tune::Task& part, const std::vector<tune::Trial>& leads, double share) {
    tune::TuningJob job{{{part, brief}}, share * options.budget, options.fast_math, options.max_bytes};
    job.subjects[0].brief.leads = leads;
    return job;
  };
  std::vector<tune::TuningJob> jobs;
  for (const Tensors& call : task.other_sizes.empty() ? std::vector<Tensors>() : task.calls()) {
    tune::Task part = task;
    std::tie(part.inputs, part.other_sizes) = std::pair(call, std::vector<Tensors>());
    jobs.push_back(job_of(part, {}, 0.5 / static_cast<double>(task.other_sizes.size() + 1)));
  }
  std::vector<tune::Trial> leads;
  std::set<std::string> kinds;
  tune::run_jobs(jobs, options.runner, options.is_interrupted, [&](std::size_t size, const tune::Outcome& outcome) {
    if (outcome.error) return;
    kinds.insert(outcome.hardware);
    leads.push_back(outcome.search.best.value());
    if (leads.back().origin == tune::structure_name && size > 0)
      leads.back().genes[tune::size_gene] = static_cast<int>(size);
  });

  const std::size_t count = std::max<std::size_t>(kinds.size(), 1);
  jobs.assign(count, job_of(task, leads, (jobs.empty() ? 1 : 0.5) / static_cast<double>(count)));
  std::map<std::string, TuneResult> results;
  std::vector<std::string> answered;
  std::optional<Error> error;
  tune::run_jobs(jobs, options.runner, options.is_interrupted, [&](std::size_t, const tune::Outcome& outcome) {
    if (outcome.error) {
      error = outcome.error;
    } else if (results.emplace(outcome.hardware, outcome.search).second) {
      answered.push_back(outcome.hardware);
    }
  });
  if (results.empty())
    throw error.value_or(Error(Error::crash, "no search gave a result, since each was lost or interrupted"));
  TuneResult main = results.at(tune::main_hardware(answered, task));
  for (const auto& [hardware, result] : results) main.files_by_hardware[hardware] = result.file;
  return main;
}

}  // namespace

std::map<std::string, int> TuneResult::count_verdicts() const {
  std::map<std::string, int> counts;
  for (const tune::Trial& trial : trials) ++counts[name_of(trial.verdict)];
  return counts;
}

TuneResult tune_schedule(const Workload& workload, const TuneOptions& options) {
  const tune::Clock::time_point start = tune::Clock::now();
  const Workload stated = workload.with_stated_layout();
  tune::check_budget(options.budget);
  const std::string title = fmt::format("tuning for {:g} s", options.budget);
  ProgressStep step(title);
  const tune::Processor processor = options.runner ? tune::Processor() : tune::find_processor(stated.target().api());
  tune::Task task = task_of(stated, options);
  task.processor = processor;
  const tune::Brief brief =
      !std::holds_alternative<std::monostate>(options.pins)      ? start_from_pins(stated, options, task)
      : std::holds_alternative<std::monostate>(options.schedule) ? start_from_catalog(stated, options)
                                                                 : start_from_choice(stated, options);
  if (options.runner) return search_by_jobs(task, brief, options);
  TuneOptions here = options;
  here.spent += tune::seconds_since(start);
  here.progress = [&](const TuneResult& result) {
    step.rename(fmt::format("{}: {} tried, {}", title, result.trials.size(),
                            result.best ? "best " + format_seconds(result.best->seconds) : "none timed yet"));
    if (options.progress) options.progress(result);
  };
  TuneResult result = tune::search(task, brief, here);
  result.files_by_hardware[result.hardware] = result.file;
  return result;
}

}  // namespace weft
