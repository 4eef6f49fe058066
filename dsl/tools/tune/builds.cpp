#include "dsl/tools/tune/builds.h"

#include <fmt/format.h>
#include <weft/describe.h>
#include <weft/error.h>
#include <weft/report.h>

#include <algorithm>

#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/examiner.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::tune {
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

Trial compile_candidate(const Task& task, const std::filesystem::path& cache, Trial trial,
                        const std::optional<Trial>& best, double max_bytes) {
  use_cache(cache);
  const Schedule schedule = task.evaluate(trial.schedule);
  const Explanation counts = explain_schedule(task.algorithm, schedule, task.target, task.problem());
  trial.operations = counts.ops_after_cse;
  trial.bytes_moved = counts.bytes_moved;
  trial.detail = why_hopeless(counts, best, max_bytes);
  if (!trial.detail.empty()) {
    trial.verdict = Verdict::pruned;
    return trial;
  }
  Kernel kernel = compile(task.algorithm, schedule, task.target);
  const bool has_guarded_product = std::ranges::any_of(counts.tensor_cores, &tensor_core::Facts::guarded);
  if (counts.guarded || has_guarded_product) kernel = compile_guarded_variant(kernel);
  if (counts.has_long_sums) compile_long_variant(kernel);
  return trial;
}

Trial ask_autoscheduler(const Task& task, const std::filesystem::path& cache, const std::string& name, double seconds) {
  use_cache(cache);
  const Problem problem = task.problem();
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

Builds::Builds(Task task, std::filesystem::path cache, double max_bytes)
    : task_(std::move(task)), cache_(std::move(cache)), max_bytes_(max_bytes) {
  for (auto& [name, tensor] : task_.inputs) {
    if (tensor.rank() > 0) tensor = shape_only(tensor.type(), tensor.shape());
  }
}

// These two set no limit on memory, since the compiler runs in a further worker that has one.
void Builds::compile(const Trial& trial, const Trial* best, double seconds) {
  jobs_.push_back({{trial}, std::make_unique<Worker>(options_to_run(task_.algorithm, task_.target))});
  jobs_.back().worker->start<compile_candidate>({seconds}, task_, cache_, trial,
                                                best != nullptr ? std::optional(*best) : std::nullopt, max_bytes_);
}

void Builds::autoschedule(const std::string& name, double seconds) {
  jobs_.push_back({{.trial = {name}, .is_autoscheduler = true}, std::make_unique<Worker>()});
  jobs_.back().worker->start<ask_autoscheduler>({seconds}, task_, cache_, name, seconds);
}

std::vector<Builds::Done> Builds::collect() {
  std::vector<const Worker*> workers;
  for (const Build& job : jobs_) workers.push_back(job.worker.get());
  Worker::wait_for_any(workers);
  std::vector<Done> ended;
  jobs_.remove_if([&](const Build& job) {
    Worker& worker = *job.worker;
    if (!worker.has_finished()) return false;
    Done& done = ended.emplace_back(job.done);
    done.seconds = worker.seconds();
    try {
      done.trial = done.is_autoscheduler ? worker.finish<ask_autoscheduler>() : worker.finish<compile_candidate>();
    } catch (const WorkerFailure& failure) {
      done.trial.verdict = verdict_of(failure);
      done.trial.detail = (done.is_autoscheduler ? "it " : "compiling it ") + failure.cause();
    } catch (const Error& error) {
      done.trial.verdict = verdict_of(error);
      done.trial.detail = error.what();
    }
    return true;
  });
  return ended;
}

std::vector<Builds::Done> Builds::abandon() {
  std::vector<Done> ended;
  for (const Build& job : jobs_) ended.push_back(job.done);
  jobs_.clear();
  return ended;
}

void Builds::hold_during(const std::function<void()>& work) {
  for (const Build& job : jobs_) job.worker->pause();
  work();
  for (const Build& job : jobs_) job.worker->resume();
}

int Builds::autoschedulers() const {
  return static_cast<int>(std::ranges::count_if(jobs_, [](const Build& job) { return job.done.is_autoscheduler; }));
}

}  // namespace weft::tune
