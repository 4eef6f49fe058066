#include "dsl/tools/tune/examiner.h"

#include <fmt/ranges.h>
#include <weft/describe.h>
#include <weft/timing.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/agreement.h"
#include "dsl/tools/measure/blank_output.h"
#include "dsl/tools/tune/space.h"
#include "runtime/cache/cache.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

std::string hash_of(const Tensor& tensor) {
  std::int64_t last = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) last += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  const Tensor whole = last + 1 == tensor.size() ? tensor : tensor.dense();
  return fmt::format("{} {}", content_hash({whole.data<char>(), whole.bytes()}), whole.strides());
}

/// A short run depends on what the one before it left in the caches, so it follows one of its own.
Sampler warmed(const Sampler& sampler) {
  return [sampler] {
    const double first = sampler();
    return first < 0.01 ? sampler() : first;
  };
}

/// What the worker keeps between candidates.
class Bench {
 public:
  explicit Bench(const Task& task) : task_(task), given_(task.inputs) {
    const Kernel reference = compile_reference(task.algorithm);
    const Tensors arguments = prepare(reference);
    reference.launch(arguments);
    for (const Argument& argument : signature(task.algorithm)) {
      if (argument.kind == Argument::Kind::output) expected_[argument.name] = arguments.at(argument.name);
    }
    shared_.clear();
  }

  double output_bytes() const {
    double bytes = 0;
    for (const auto& [name, tensor] : expected_) bytes += static_cast<double>(tensor.bytes());
    return bytes;
  }

  Trial examine(Trial trial, const std::optional<Trial>& best) {
    try {
      check_and_time(trial, best);
    } catch (const Error& error) {
      if (error.code() == Error::no_gpu) throw;
      // A fault on a GPU spoils the process, so it counts as a crash.
      trial.verdict = task_.target.api() == Target::Api::cpu ? Verdict::refused : Verdict::crashed;
      trial.detail = error.what();
    }
    return trial;
  }

  std::vector<double> race(double seconds, const std::vector<std::string>& schedules) {
    const Clock::time_point start = Clock::now();
    std::vector<Sampler> samplers;
    samplers.reserve(schedules.size());
    for (const std::string& text : schedules) samplers.push_back(sampler_of(text));
    std::vector<std::vector<double>> samples(samplers.size());
    // Each round starts one further on, since a kernel's time depends a little on the one before it.
    for (std::size_t round = 0; round == 0 || seconds_since(start) * (1 + 1.0 / (round + 1)) < seconds; ++round) {
      for (std::size_t turn = 0; turn < samplers.size(); ++turn) {
        const std::size_t i = (round + turn) % samplers.size();
        samples[i].push_back(samplers[i]());
      }
    }
    std::vector<double> times;
    for (const std::vector<double>& own : samples) times.push_back(summarise(own).seconds);
    return times;
  }

 private:
  Kernel load(const std::string& text) const { return compile(task_.algorithm, task_.evaluate(text), task_.target); }

  /// Kernels use the same memory where they can, so that each meets the same cache misses.
  Tensors prepare(const Kernel& kernel) {
    Tensors arguments = kernel.prepare(given_);
    for (const Argument& argument : signature(task_.algorithm)) {
      Tensor& tensor = arguments.at(argument.name);
      if (argument.kind == Argument::Kind::input) given_[argument.name] = tensor;
      if (argument.kind != Argument::Kind::output) continue;
      Tensor& earlier = shared_.try_emplace(argument.name, tensor).first->second;
      if (earlier.device() != tensor.device() || earlier.strides() != tensor.strides()) earlier = tensor;
      tensor = earlier;
    }
    return arguments;
  }

  Sampler sampler_of(const std::string& text) {
    const Kernel kernel = load(text);
    const Tensors arguments = prepare(kernel);
    kernel.launch(arguments);
    return warmed(kernel_sampler(kernel, arguments));
  }

  /// The first element that is off, in words. Most candidates give bits that have passed before, which a hash shows.
  std::string first_mismatch(const Tensors& arguments, double epsilon, bool by_row) {
    for (const auto& [name, expected] : expected_) {
      const Tensor actual = arguments.at(name).to(Device::cpu);
      const std::string key = fmt::format("{} {} {} {}", name, epsilon, by_row, hash_of(actual));
      if (passed_.contains(key)) continue;
      if (const auto off =
              compare_tensors(actual, expected, epsilon_of_output(task_.algorithm, name, epsilon), 0, by_row)
                  .mismatch) {
        return fmt::format("{}[{}] is {}, and the reference's is {}", name, fmt::join(off->index, ", "), off->actual,
                           off->expected);
      }
      passed_.insert(key);
    }
    return "";
  }

  void check_and_time(Trial& trial, const std::optional<Trial>& best) {
    const Kernel kernel = load(trial.schedule);
    const Tensors arguments = prepare(kernel);
    for (const auto& [name, tensor] : expected_) blank_output(task_.algorithm, arguments.at(name));
    const Clock::time_point start = Clock::now();
    kernel.launch(arguments);
    const double first_seconds = seconds_since(start);
    const Schedule schedule = task_.evaluate(trial.schedule);
    trial.detail = first_mismatch(arguments, manifest_of(kernel).epsilon, errs_by_row(schedule));
    if (!trial.detail.empty()) {
      trial.verdict = uses_fast_math(schedule) ? Verdict::inexact : Verdict::wrong;
      return;
    }
    // A first launch also faults memory in, and on a GPU loads the code.
    const bool is_hopeless = best && task_.target.api() == Target::Api::cpu && first_seconds > 5 * best->seconds + 0.05;
    trial.seconds = first_seconds;
    trial.score = best ? best->score * first_seconds / best->seconds : first_seconds;
    if (!is_hopeless) time(trial, warmed(kernel_sampler(kernel, arguments)), best);
    trial.verdict = Verdict::timed;
  }

  /// The nearer a candidate comes to the best, the more samples it gets.
  void time(Trial& trial, const Sampler& sampler, const std::optional<Trial>& best) {
    if (!best) {
      trial.seconds = trial.score = time_interleaved({sampler}, 0.03)[0].seconds;
      return;
    }
    if (rival_text_ != best->schedule || !rival_) rival_ = sampler_of(rival_text_ = best->schedule);
    std::vector<double> times;
    std::vector<double> ratios;
    const Clock::time_point start = Clock::now();
    for (bool goes_on = true; goes_on;) {
      times.push_back(sampler());
      ratios.push_back(times.back() / rival_());
      const double ratio = summarise(ratios).seconds;
      const std::size_t rounds = ratio > 1.5 ? 1 : ratio > 1.1 ? 2 : ratio > 1 ? 3 : 5;
      const double seconds = ratio > 1.5 ? 0.005 : ratio > 1.1 ? 0.02 : ratio > 1 ? 0.05 : 0.15;
      goes_on = (ratios.size() < rounds || seconds_since(start) < seconds) && ratios.size() < 40;
    }
    trial.seconds = summarise(times).seconds;
    trial.score = best->score * summarise(ratios).seconds;
  }

  Task task_;
  Tensors given_;
  Tensors shared_;
  Tensors expected_;
  std::set<std::string> passed_;
  std::string rival_text_;
  Sampler rival_;
};

/// Runs the reference, and returns the bytes of its outputs.
double set_up_bench(std::any& kept, const Task& task, const std::filesystem::path& cache) {
  // A read-only cache has the reference built in a temporary folder, which a killed worker cannot remove.
  if (is_worker_process()) setenv("TMPDIR", cache.c_str(), 1);
  const Bench& bench = kept.emplace<Bench>(task);
  use_cache(cache);  // Only now, since the reference belongs in the user's cache.
  return bench.output_bytes();
}

Trial examine_on_bench(std::any& kept, const Trial& trial, const std::optional<Trial>& best) {
  return std::any_cast<Bench&>(kept).examine(trial, best);
}

std::vector<double> race_on_bench(std::any& kept, double seconds, const std::vector<std::string>& schedules) {
  return std::any_cast<Bench&>(kept).race(seconds, schedules);
}

}  // namespace

Verdict verdict_of(const Error& error) {
  switch (error.code()) {
    case Error::time_limit: return Verdict::out_of_time;
    case Error::memory_limit: return Verdict::out_of_memory;
    case Error::crash: return Verdict::crashed;
    default: return Verdict::refused;
  }
}

bool Examiner::is_ready() {
  if (is_ready_) return true;
  if (!worker_) worker_.emplace(options_to_run(task_.algorithm, task_.target)).start<set_up_bench>({}, task_, cache_);
  if (!worker_->has_finished()) return false;
  try {
    check_seconds_ = worker_->finish<set_up_bench>() * 2e-8;
  } catch (const WorkerFailure& failure) {
    fail(failure.code(), "{}: the reference {}", task_.algorithm.name(), failure.cause());
  }
  worker_->count_memory_from_now();
  return is_ready_ = true;
}

bool Examiner::wait() {
  for (; !worker_->has_finished(); Worker::wait_for_any({&*worker_})) {
    if (should_stop_()) return false;
  }
  return true;
}

void Examiner::examine(Trial& trial, const Trial* best, double patience) {
  // A GPU's driver compiles the kernel once more.
  const double slack = (task_.target.api() == Target::Api::cpu ? 1.5 : 8) + check_seconds_;
  const JobLimits limits{slack + (best != nullptr ? 30 * best->seconds : patience), max_bytes_};
  worker_->start<examine_on_bench>(limits, trial, best != nullptr ? std::optional(*best) : std::nullopt);
  try {
    if (wait()) trial = worker_->finish<examine_on_bench>();
  } catch (const WorkerFailure& failure) {
    trial.verdict = verdict_of(failure);
    trial.detail = "its run " + failure.cause();
  }
  // After any other verdict the worker is gone or still busy, or a wrong kernel may have written anywhere in it.
  is_ready_ = trial.verdict == Verdict::timed || trial.verdict == Verdict::refused || trial.verdict == Verdict::inexact;
  if (!is_ready_) worker_.reset();
}

std::vector<double> Examiner::race(const std::vector<std::string>& schedules, double seconds) try {
  worker_->start<race_on_bench>({.bytes = max_bytes_}, seconds, schedules);
  return wait() ? worker_->finish<race_on_bench>() : std::vector<double>();
} catch (const WorkerFailure&) {
  return {};
}

}  // namespace weft::tune
