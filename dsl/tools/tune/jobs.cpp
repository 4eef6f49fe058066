#include "dsl/tools/tune/jobs.h"

#include <weft/progress.h>

#include <algorithm>
#include <list>

#include "dsl/tools/tune/device_lock.h"
#include "dsl/tools/tune/stand.h"
#include "dsl/tools/tune/wire_fields.h"
#include "runtime/host/parallel.h"
#include "runtime/support/fail.h"

namespace weft {

WEFT_WIRE_FIELDS(TuneResult, pipeline, file, search_seconds, trials, resumed, best, finalists, missed, is_exhausted,
                 is_checked, hardware, files_by_hardware)

namespace tune {

WEFT_WIRE_FIELDS(Start, name, text, keeps_floats)
WEFT_WIRE_FIELDS(Brief, starts, searches_structure, own, pins, params, leads, searched)
WEFT_WIRE_FIELDS(Subject, task, brief)
WEFT_WIRE_FIELDS(TuningJob, subjects, budget, fast_math, max_bytes)
WEFT_WIRE_FIELDS(Outcome, hardware, seconds, error, search, times)

namespace {

/// Messages name no fields, so only the same build can read one.
template <class... Values>
std::string to_bytes(const Values&... values) {
  wire::Writer out;
  out.write(values...);
  return fmt::format("{}\n", worker_version) + out.finish_as_bytes();
}

wire::Reader reader_of(std::string_view bytes) {
  const std::string opening = fmt::format("{}\n", worker_version);
  if (!bytes.starts_with(opening)) {
    throw Error(Error::missing_dependency, "a tuning job or its result comes from another build of Weft",
                "install the same Weft on every machine");
  }
  return wire::Reader(bytes.substr(opening.size()));
}

Target native_target(Target::Api api) {
  return Target(api == Target::Api::cpu ? "cpu" : api == Target::Api::cuda ? "cuda" : "opencl");
}

bool is_native(const Target& target) {
  const Target native = native_target(target.api());
  return target.halide() == native.halide() && target.arch() == native.arch();
}

Kernel first_kernel(const Subject& subject) {
  return compile(subject.task.algorithm, subject.task.evaluate(subject.brief.starts.at(0).text), subject.task.target);
}

std::vector<double> time_subjects(const std::vector<Subject>& subjects) {
  std::list<Stand> stands;
  std::vector<Sampler> samplers;
  samplers.reserve(subjects.size());
  for (const Subject& subject : subjects)
    samplers.push_back(stands.emplace_back(subject.task, subject.task.inputs).sampler(first_kernel(subject)));
  std::vector<double> times;
  for (const Timing& timing : time_interleaved(samplers, 0.03)) times.push_back(timing.seconds);
  return times;
}

std::vector<double> measure(const std::vector<Subject>& subjects) {
  map_in_parallel(subjects.size(), [&](std::size_t i) { return first_kernel(subjects[i]); });
  const Task& first = subjects.at(0).task;
  return Worker(options_to_run(first.algorithm, first.target)).run<time_subjects>(compile_limits(), subjects);
}

/// A target that was the sender's own machine becomes this one.
Outcome run_here(TuningJob job, bool for_this_machine, const std::function<bool()>& is_interrupted) {
  Outcome outcome;
  Clock::time_point start = Clock::now();
  try {
    for (auto& [task, brief] : job.subjects) {
      if (for_this_machine) task.target = native_target(task.target.api());
      task.processor = find_processor(task.target.api());
    }
    const auto& [task, brief] = job.subjects.at(0);
    outcome.hardware = task.hardware();
    const DeviceLock lock(task.target.api(), is_interrupted);
    start = Clock::now();
    if (job.budget == 0) {
      outcome.times = measure(job.subjects);
    } else {
      outcome.search = search(task, brief,
                              {.budget = job.budget,
                               .fast_math = job.fast_math,
                               .max_bytes = job.max_bytes,
                               .is_interrupted = is_interrupted});
    }
  } catch (const Error& error) {
    outcome.error = error;
  }
  outcome.seconds = seconds_since(start);
  return outcome;
}

}  // namespace

void run_jobs(const std::vector<TuningJob>& jobs, const JobRunner& runner, const std::function<bool()>& is_interrupted,
              const std::function<void(std::size_t job, const Outcome& outcome)>& take) {
  const auto should_stop = [&] { return is_interrupted && is_interrupted(); };
  if (!runner) {
    for (std::size_t i = 0; i < jobs.size() && !should_stop(); ++i)
      take(i, run_here(jobs[i], /*for_this_machine=*/false, is_interrupted));
    return;
  }
  if (jobs.empty() || should_stop()) return;
  std::vector<std::string> messages;
  messages.reserve(jobs.size());
  for (const TuningJob& job : jobs) messages.push_back(to_bytes(job, is_native(job.subjects.at(0).task.target)));
  std::set<std::size_t> taken;
  runner(messages, [&](std::size_t job, std::string_view result) {
    if (job >= jobs.size()) fail("a result is for job {}, but there are only {} jobs", job, jobs.size());
    if (taken.insert(job).second) take(job, reader_of(result).read<Outcome>());
  });
}

std::string main_hardware(const std::vector<std::string>& kinds, const Task& task) {
  if (task.target.api() != Target::Api::cuda || has_gpu()) {
    Task here = task;
    here.processor = find_processor(task.target.api());
    if (std::ranges::count(kinds, here.hardware()) > 0) return here.hardware();
  }
  return kinds.at(0);
}

}  // namespace tune

std::string run_tuning_job(std::string_view job, const std::function<bool()>& is_interrupted) {
  auto [work, for_this_machine] = tune::reader_of(job).read<std::pair<tune::TuningJob, bool>>();
  return tune::to_bytes(tune::run_here(std::move(work), for_this_machine, is_interrupted));
}

}  // namespace weft
