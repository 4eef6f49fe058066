#include "dsl/tools/tune/builds.h"

#include <fmt/format.h>
#include <weft/describe.h>
#include <weft/error.h>
#include <weft/report.h>

#include <algorithm>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/examiner.h"
#include "dsl/tools/tune/space.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft::tune {

WEFT_WIRE_FIELDS(Forecast, operations_power, bytes_power)
WEFT_WIRE_FIELDS(Ranking, best, parent, forecast, seconds)

namespace {

/// Why these counts cannot win, or nothing. The margins are wide, since counts ignore vectors, threads and latency.
std::string why_hopeless(const Explanation& counts, const std::optional<Trial>& best, double max_bytes) {
  if (counts.peak_bytes > max_bytes) return "it needs " + format_bytes(counts.peak_bytes);
  if (!best) return "";
  if (counts.ops_after_cse > 3 * best->operations + 16) {
    return fmt::format("it does {:.0f} operations a point, and the best {:.0f}", counts.ops_after_cse,
                       best->operations);
  }
  if (counts.guarded && counts.ops_after_cse > 1.25 * best->operations)
    return "it needs its guarded variant, and does more work";
  if (counts.bytes_moved > 2.5 * best->bytes_moved + (1 << 20)) {
    return fmt::format("it moves {}, and the best {}", format_bytes(counts.bytes_moved),
                       format_bytes(best->bytes_moved));
  }
  double launches = 0;
  for (const GpuLaunch& launch : counts.launches) launches += launch.count;
  constexpr double launch_seconds = 1e-6;
  return launches * launch_seconds > 2 * best->seconds ? fmt::format("it launches {:.0f} kernels", launches) : "";
}

/// The variants that a candidate's calls run.
struct Variants {
  bool guarded = false;
  bool long_sums = false;
  bool has_ptx = false;  ///< Whether some launch is not on tensor cores, whose kernels NVRTC has compiled.
};

/// The counts that a trial keeps are those of the first size.
Variants count_candidate(const Task& task, Trial& trial, const std::optional<Trial>& best, double max_bytes) try {
  const Schedule schedule = task.evaluate(trial.schedule);
  Variants variants;
  for (bool is_first = true; const Tensors& call : task.calls()) {
    const Explanation counts = (is_worker_process() ? explain_here : explain_schedule)(
        task.algorithm, schedule, task.target, task.problem(call), /*with_remedies=*/false);
    if (task.target.api() != Target::Api::cpu && counts.launches.empty())
      fail(Error::bad_schedule, "it puts no loop on the GPU");
    if (is_first) std::tie(trial.operations, trial.bytes_moved) = std::pair(counts.ops_after_cse, counts.bytes_moved);
    trial.detail = why_hopeless(counts, std::exchange(is_first, false) ? best : std::nullopt, max_bytes);
    if (!trial.detail.empty()) {
      trial.verdict = Verdict::pruned;
      break;
    }
    variants.guarded |= counts.guarded || std::ranges::any_of(counts.tensor_cores, &tensor_core::Facts::guarded);
    variants.long_sums |= counts.has_long_sums;
    variants.has_ptx |= counts.launches.size() > counts.tensor_cores.size();
  }
  return variants;
} catch (const Error& error) {
  std::tie(trial.verdict, trial.detail) = std::pair(verdict_of(error), error.what());
  return {};
}

void preload(const Kernel& kernel) try {
  load_device_code(kernel);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU may admit one process only, which then loads it.
}

/// Returns the trials, and the place of the one that it chose, or -1.
std::pair<std::vector<Trial>, int> compile_candidate(std::any& kept, const std::optional<Task>& sent,
                                                     const std::filesystem::path& cache, std::vector<Trial> trials,
                                                     const Ranking& ranking, double max_bytes, bool preloads) {
  const Clock::time_point start = Clock::now();
  use_cache(cache);
  const Task& task = sent ? kept.emplace<Task>(*sent) : std::any_cast<Task&>(kept);
  const auto forecast = [&](int i) {
    return ranking.parent ? ranking.forecast.score_of(trials[i], *ranking.parent) : 0;
  };
  int chosen = -1;
  Variants variants;
  for (int i = 0; i < std::ssize(trials) && (chosen < 0 || seconds_since(start) < ranking.seconds); ++i) {
    if (trials[i].verdict != Verdict::pending) continue;
    const Variants own = count_candidate(task, trials[i], ranking.best, max_bytes);
    // The order is the breeder's preference, which only a clear difference overrides.
    if (trials[i].verdict == Verdict::pending && (chosen < 0 || forecast(i) < 0.97 * forecast(chosen)))
      std::tie(chosen, variants) = std::pair(i, own);
  }
  if (chosen < 0) return {trials, chosen};
  try {
    Kernel kernel = compile(task.algorithm, task.evaluate(trials[chosen].schedule), task.target);
    preloads &= variants.has_ptx;
    if (preloads) preload(kernel);
    if (variants.long_sums && (!variants.guarded || !task.other_sizes.empty())) compile_long_variant(kernel);
    if (variants.guarded) kernel = compile_guarded_variant(kernel);
    if (variants.guarded && preloads) preload(kernel);
    if (variants.guarded && variants.long_sums) compile_long_variant(kernel);
  } catch (const Error& error) {
    std::tie(trials[chosen].verdict, trials[chosen].detail) = std::pair(verdict_of(error), error.what());
  }
  return {trials, chosen};
}

std::vector<Tensors> outputs_of_reference(const Task& task, const std::filesystem::path& cache) {
  use_cache(cache);
  std::vector<Tensors> outputs;
  for (const Tensors& call : task.calls()) outputs.push_back(compile_reference(task.algorithm).run(task.filled(call)));
  return outputs;
}

Trial check_candidate(const Task& task, const std::filesystem::path& cache, Trial trial) {
  use_cache(cache);
  CheckInputs inputs;
  if (!task.premises.is_step) inputs.scalars = task.problem(task.inputs).scalars;
  for (const Tensors& call : task.cases) inputs.cases.push_back(task.filled(call));
  const Schedule schedule = task.evaluate(trial.schedule);
  for (const SizeResult& size : check_schedule(task.algorithm, schedule, task.target, {}, inputs).sizes) {
    if (size.verdict != SizeResult::Verdict::differs && size.verdict != SizeResult::Verdict::fails) continue;
    trial.verdict = size.verdict == SizeResult::Verdict::fails ? Verdict::crashed
                    : uses_fast_math(schedule)                 ? Verdict::inexact
                                                               : Verdict::wrong;
    trial.detail = fmt::format("at the size {}, {}", size.size, size.detail);
    break;
  }
  return trial;
}

/// The trial with the verdict that the error being handled gives it.
Trial failed(Trial trial, const char* subject) {
  try {
    throw;
  } catch (const WorkerFailure& failure) {
    std::tie(trial.verdict, trial.detail) = std::pair(verdict_of(failure), subject + failure.cause());
  } catch (const Error& error) {
    if (error.code() == Error::interrupted || error.code() == Error::no_gpu) throw;
    std::tie(trial.verdict, trial.detail) = std::pair(verdict_of(error), error.what());
  }
  return trial;
}

template <auto job>
Trial result_of(Worker& worker, const Trial& trial, const char* subject) try {
  return worker.finish<job>();
} catch (const Error&) {
  return failed(trial, subject);
}

Trial ask_autoscheduler(const Task& task, const std::filesystem::path& cache, const std::string& name, double seconds) {
  use_cache(cache);
  const Problem problem = task.problem(task.inputs);
  const bool on_cpu = task.target.api() == Target::Api::cpu;
  const int parallelism = on_cpu ? problem.machine.threads : problem.machine.multiprocessors;
  AutoscheduleOptions options{name, problem.shapes, problem.scalars, parallelism};
  // A beam search takes a time that grows with the square of the Funcs. A greedy one is better than none.
  const double funcs = static_cast<double>(describe_funcs(task.algorithm).size());
  if (name == autoschedulers_for(task.target).front() && 0.015 * funcs * funcs > seconds) options.beam_size = 1;
  return {.origin = name, .schedule = requirement_of(task.target) + to_string(autoschedule(task.algorithm, options))};
}

}  // namespace

std::vector<std::string> autoschedulers_for(const Target& target) {
  return {target.api() == Target::Api::cpu ? "Adams2019" : "Anderson2021", "Mullapudi2016", "Li2018"};
}

Worker& Builds::add(Kind kind, const Trial& trial, std::function<void(Build&)> finish) {
  std::unique_ptr<Worker> worker;
  if (kind == Kind::candidate && !idle_.empty()) {
    worker = std::move(idle_.back());
    idle_.pop_back();
  } else {
    worker = std::make_unique<Worker>(kind == Kind::autoscheduler ? WorkerOptions()
                                                                  : options_to_run(task_.algorithm, task_.target));
  }
  return *jobs_.emplace_back(Build{kind, trial, std::move(worker), std::move(finish)}).worker;
}

void Builds::compile(const std::vector<Trial>& trials, const Ranking& ranking, double seconds, bool preloads,
                     const Take& take, const std::function<void(const Trial&)>& pass) {
  const auto finish = [=, this](Build& job) {
    const double taken = job.worker->seconds();
    std::pair<std::vector<Trial>, int> result{trials, 0};
    try {
      result = job.worker->finish<compile_candidate>();
      idle_.push_back(std::move(job.worker));
    } catch (const Error&) {
      result.first[0] = failed(trials[0], "compiling it ");
    }
    for (int i = 0; const Trial& trial : result.first)
      i++ == result.second || trial.verdict != Verdict::pending ? take(trial, taken) : pass(trial);
  };
  const std::optional<Task> sent = idle_.empty() ? std::optional(hollow_) : std::nullopt;
  add(Kind::candidate, trials[0], finish)
      .start<compile_candidate>({seconds, compile_limits().bytes}, sent, cache_, trials, ranking, max_bytes_, preloads);
}

// The rest set no limit on memory, since their compilers and kernels run in further workers that have one.
void Builds::autoschedule(const std::string& name, double seconds, const Take& take) {
  const auto finish = [=](Build& job) {
    take(result_of<ask_autoscheduler>(*job.worker, job.trial, "it "), job.worker->seconds());
  };
  add(Kind::autoscheduler, {name}, finish).start<ask_autoscheduler>({seconds}, hollow_, cache_, name, seconds);
}

void Builds::run_reference(const std::function<void(std::vector<Tensors> outputs)>& take) {
  const auto finish = [=, this](Build& job) {
    try {
      take(job.worker->finish<outputs_of_reference>());
    } catch (const WorkerFailure& failure) {
      fail(failure.code(), "{}: the reference {}", task_.algorithm.name(), failure.cause());
    }
  };
  add(Kind::reference, {}, finish).start<outputs_of_reference>({}, task_, cache_);
}

void Builds::check(const Trial& trial, const Take& take) {
  const auto finish = [=](Build& job) {
    take(result_of<check_candidate>(*job.worker, job.trial, "checking it "), job.worker->seconds());
  };
  add(Kind::check, trial, finish).start<check_candidate>({}, hollow_, cache_, trial);
}

void Builds::collect(bool may_wait) {
  std::vector<const Worker*> workers;
  for (const Build& job : jobs_) workers.push_back(job.worker.get());
  if (may_wait) Worker::wait_for_any(workers);
  std::list<Build> ended;
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    const auto next = std::next(job);
    if (job->worker->has_finished()) ended.splice(ended.end(), jobs_, job);
    job = next;
  }
  for (Build& job : ended) job.finish(job);
}

std::vector<Trial> Builds::candidates() const {
  std::vector<Trial> trials;
  for (const Build& job : jobs_) {
    if (job.kind == Kind::candidate) trials.push_back(job.trial);
  }
  return trials;
}

void Builds::abandon() {
  jobs_.remove_if([](const Build& job) { return job.kind == Kind::candidate || job.kind == Kind::autoscheduler; });
}

void Builds::hold_during(const std::function<void()>& work) {
  std::vector<Worker*> held;
  for (const Build& job : jobs_) {
    if (task_.target.api() != Target::Api::cuda || job.kind == Kind::check) held.push_back(job.worker.get());
  }
  for (const Worker* worker : held) worker->pause();
  work();
  for (Worker* worker : held) worker->resume();
}

int Builds::count(Kind kind) const { return static_cast<int>(std::ranges::count(jobs_, kind, &Build::kind)); }

}  // namespace weft::tune
