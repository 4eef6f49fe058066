#include "dsl/tools/tune/examiner.h"

#include <numeric>

#include "dsl/tools/tune/bench.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

Bench& bench_in(std::any& kept) { return *std::any_cast<std::shared_ptr<Bench>>(kept); }

void set_up_bench(std::any& kept, const Task& task, const std::filesystem::path& cache) {
  use_cache(cache);
  if (task.target.api() == Target::Api::cuda) synchronize();  // This opens the GPU, while the first candidates compile.
  kept = std::make_shared<Bench>(task);
}

void expect_on_bench(std::any& kept, const std::vector<Tensors>& outputs) { bench_in(kept).expect(outputs); }

Trial examine_on_bench(std::any& kept, const Trial& trial, const std::optional<Trial>& best) {
  return bench_in(kept).examine(trial, best);
}

Trial verify_on_bench(std::any& kept, const Trial& trial, bool in_full) {
  return bench_in(kept).verify(trial, in_full);
}

std::vector<Trial> race_on_bench(std::any& kept, const std::vector<Trial>& trials, double seconds) {
  return bench_in(kept).race(trials, seconds);
}

double round_seconds(const Trial& trial) { return std::reduce(trial.times.begin(), trial.times.end()); }

}  // namespace

Verdict verdict_of(const Error& error) {
  switch (error.code()) {
    case Error::time_limit: return Verdict::out_of_time;
    case Error::memory_limit: return Verdict::out_of_memory;
    case Error::crash: return Verdict::crashed;
    default: return Verdict::refused;
  }
}

bool Examiner::is_ready() try {
  if (!worker_) {
    worker_.emplace(options_to_run(task_.algorithm, task_.target)).start<set_up_bench>({}, task_, cache_);
    is_ready_ = has_sent_expected_ = false;
  }
  if (!is_ready_ && !worker_->has_finished()) return false;
  const bool is_new = !std::exchange(is_ready_, true);
  if (is_new) worker_->finish<set_up_bench>();
  const bool sends = has_reference() && !std::exchange(has_sent_expected_, true);
  if (sends) worker_->run<expect_on_bench>({}, expected_);
  if (is_new || sends) worker_->count_memory_from_now();
  return true;
} catch (const WorkerFailure& failure) {
  fail(failure.code(), "{}: the worker that holds its inputs {}", task_.algorithm.name(), failure.cause());
}

void Examiner::expect(std::vector<Tensors> outputs) {
  expected_ = std::move(outputs);
  for (const Tensors& call : expected_) {
    for (const auto& [name, tensor] : call) check_seconds_ += static_cast<double>(tensor.bytes()) * 2e-8;
  }
}

bool Examiner::wait() {
  for (; !worker_->has_finished(); Worker::wait_for_any({&*worker_})) {
    if (should_stop_()) return false;
  }
  return true;
}

bool Examiner::wait_until_ready() {
  while (!is_ready()) {
    if (!wait()) return false;
  }
  return true;
}

template <auto job, class Argument>
void Examiner::judge(Trial& trial, double seconds, const Argument& argument) {
  const Trial given = trial;
  trial.verdict = Verdict::pending;
  if (!wait_until_ready()) return;
  // A GPU's driver compiles the kernel once more.
  const bool on_cpu = task_.target.api() == Target::Api::cpu;
  worker_->start<job>({(on_cpu ? 1.5 : 8) + check_seconds_ + seconds, max_bytes_}, given, argument);
  try {
    if (wait()) trial = worker_->finish<job>();
  } catch (const WorkerFailure& failure) {
    trial.verdict = verdict_of(failure);
    trial.detail = "its run " + failure.cause();
  } catch (const Error& error) {
    if (error.code() == Error::no_gpu || error.code() == Error::interrupted) throw;
    // A fault on a GPU spoils the process, so it counts as a crash.
    trial.verdict = on_cpu || error.code() == Error::bad_schedule ? Verdict::refused : Verdict::crashed;
    trial.detail = error.what();
  }
  // After any other verdict the worker is gone or still busy, or a wrong kernel may have written anywhere in it.
  if (trial.verdict != Verdict::timed && trial.verdict != Verdict::refused && trial.verdict != Verdict::inexact)
    worker_.reset();
}

void Examiner::examine(Trial& trial, const Trial* best, double patience) {
  judge<examine_on_bench>(trial, best != nullptr ? 30 * round_seconds(*best) : patience,
                          best != nullptr ? std::optional(*best) : std::nullopt);
}

void Examiner::verify(Trial& trial, bool in_full) { judge<verify_on_bench>(trial, 30 * round_seconds(trial), in_full); }

std::vector<Trial> Examiner::race(const std::vector<Trial>& trials, double seconds) try {
  if (!wait_until_ready()) return {};
  worker_->start<race_on_bench>({.bytes = max_bytes_}, trials, seconds);
  if (wait()) return worker_->finish<race_on_bench>();
  worker_.reset();
  return {};
} catch (const WorkerFailure&) {
  worker_.reset();
  return {};
}

}  // namespace weft::tune
