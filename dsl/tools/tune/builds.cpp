#include "dsl/tools/tune/builds.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <cmath>

#include "dsl/kernel/algorithm/describe.h"
#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/examiner.h"
#include "dsl/tools/tune/log.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::tune {
namespace {

/// Why these counts cannot win, or nothing. The margins are wide, since counts ignore vectors, threads and latency.
std::string why_hopeless(const Explanation& counts, const Trial* best, double max_bytes) {
  if (counts.peak_bytes > max_bytes) return "it needs " + format_bytes(counts.peak_bytes);
  if (best == nullptr) return "";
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

}  // namespace

std::vector<std::string> autoschedulers_for(const Target& target) {
  return {target.api() == Target::Api::cpu ? "Adams2019" : "Anderson2021", "Mullapudi2016", "Li2018"};
}

void Builds::start(const Done& job, double seconds, const std::function<void(Trial&)>& work) {
  jobs_.push_back({job, seconds, std::make_unique<Child>([&](const Channel& channel) {
                     use_cache(cache_);
                     Trial trial = job.trial;
                     try {
                       work(trial);
                     } catch (const Error& error) {
                       trial.detail = error.what();
                       const auto says = [&](const char* words) {
                         return trial.detail.find(words) != std::string::npos;
                       };
                       trial.verdict = says(" crashed on ")       ? Verdict::crashed
                                       : says("GiB of memory")    ? Verdict::out_of_memory
                                       : says("passed the limit") ? Verdict::out_of_time
                                                                  : Verdict::refused;
                     }
                     channel.send({to_json(trial)});
                   })});
}

void Builds::compile(const Trial& trial, const Trial* best, double seconds) {
  start({trial}, seconds, [&](Trial& own) {
    const Schedule schedule = task_.evaluate(own.schedule);
    const Explanation counts = explain_schedule(task_.algorithm, schedule, task_.target, task_.problem());
    own.operations = counts.ops_after_cse;
    own.bytes_moved = counts.bytes_moved;
    own.detail = why_hopeless(counts, best, max_bytes_);

    if (!own.detail.empty()) {
      own.verdict = Verdict::pruned;
      return;
    }
    Kernel kernel = weft::compile(task_.algorithm, schedule, task_.target);
    const bool has_guarded_product = std::ranges::any_of(counts.tensor_cores, &tensor_core::Facts::guarded);
    if (counts.guarded || has_guarded_product) kernel = compile_guarded_variant(kernel);
    if (counts.has_long_sums) compile_long_variant(kernel);
  });
}

void Builds::autoschedule(const std::string& name, double seconds) {
  start({.trial = {name}, .is_autoscheduler = true}, seconds, [&](Trial& own) {
    const Problem problem = task_.problem();
    const bool on_cpu = task_.target.api() == Target::Api::cpu;
    const int parallelism = on_cpu ? problem.machine.threads : problem.machine.multiprocessors;
    AutoscheduleOptions options{name, problem.shapes, problem.scalars, parallelism};
    // A beam search takes a time that grows with the square of the Funcs. A greedy one is better than none.
    const double funcs = static_cast<double>(describe_funcs(task_.algorithm).size());
    if (name == autoschedulers_for(task_.target).front() && 0.015 * funcs * funcs > seconds) options.beam_size = 1;
    own.schedule = requirement_of(task_.target) + to_string(weft::autoschedule(task_.algorithm, options));
  });
}

std::vector<Builds::Done> Builds::collect() {
  std::vector<const Child*> children;
  for (const Job& job : jobs_) children.push_back(job.child.get());
  wait_for_any(children);
  std::vector<Done> ended;
  jobs_.remove_if([&](Job& job) {
    // The compiler's own process has a limit on its memory.
    const Child::State state = job.child->look({job.limit, HUGE_VAL});
    if (state == Child::State::working) return false;
    if (state == Child::State::answered) {
      update_trial(job.done.trial, job.child->answer()[0]);
    } else {
      job.done.trial.verdict = verdict_of(state);
      job.done.trial.detail = (job.done.is_autoscheduler ? "it " : "compiling it ") + job.child->failure();
    }
    job.done.seconds = job.child->seconds();
    ended.push_back(job.done);
    return true;
  });
  return ended;
}

std::vector<Builds::Done> Builds::abandon() {
  std::vector<Done> ended;
  for (const Job& job : jobs_) ended.push_back(job.done);
  jobs_.clear();
  return ended;
}

void Builds::hold_during(const std::function<void()>& work) {
  for (const Job& job : jobs_) job.child->hold();
  work();
  for (const Job& job : jobs_) job.child->release();
}

int Builds::autoschedulers() const {
  return static_cast<int>(std::ranges::count_if(jobs_, [](const Job& job) { return job.done.is_autoscheduler; }));
}

}  // namespace weft::tune
