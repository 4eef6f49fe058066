#pragma once

#include <chrono>
#include <cmath>

#include "dsl/worker/channel.h"
#include "dsl/worker/job.h"

namespace weft {

struct JobLimits {
  double seconds = HUGE_VAL;  ///< The time for which the worker or its host is stopped does not count.
  double bytes = HUGE_VAL;    ///< Of resident memory, beyond what it had at `count_memory_from_now`.
};

/// Says that the worker itself ended, as opposed to an Error that its job threw. The code is `time_limit`,
/// `memory_limit` or `crash`, and the cause completes a sentence, as in "crashed (Segmentation fault)".
class WorkerFailure : public Error {
 public:
  WorkerFailure(Code code, std::string cause, Fault fault = {}) : Error(code, std::move(cause)), fault_(fault) {}
  const Fault& fault() const { return fault_; }

 private:
  Fault fault_;
};

/// A new process of the program weft-worker, which runs jobs (see job.h) one at a time. Halide cannot be cancelled,
/// LLVM aborts on trouble, and a wrong kernel may do anything, so all of these run in a worker.
///
/// The process, and all that it has started, is killed by the destructor. The kernel also kills it when the thread that
/// made this object ends, so keep the object within a call on that thread.
class Worker {
 public:
  explicit Worker(WorkerOptions options = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { end(); }

  /// Sends a job, and does not wait.
  template <auto job, class... Arguments>
  void start(const JobLimits& limits, const Arguments&... arguments) {
    wire::Writer request = new_request();
    Job<job>::write_request(request, arguments...);
    send(request.finish(), limits);
  }

  /// Whether `finish` would return or throw at once. This is also what enforces the limits, so call it often.
  bool has_finished();

  /// Waits for the job that was started, and returns its result. Throws its Error, or a WorkerFailure.
  template <auto job>
  auto finish() {
    using Reply = typename Job<job>::Reply;
    wire::Reader reply = wait_for_reply();
    if constexpr (!std::is_void_v<Reply>) return reply.read<Reply>();
  }

  template <auto job, class... Arguments>
  auto run(const JobLimits& limits, const Arguments&... arguments) {
    start<job>(limits, arguments...);
    return finish<job>();
  }

  /// Returns when one of the workers may have finished, or after a few hundredths of a second.
  static void wait_for_any(const std::vector<const Worker*>& workers);

  /// How long the present or last job has taken.
  double seconds() const { return seconds_; }
  void count_memory_from_now() { first_bytes_ = resident_bytes(); }
  /// Keeps the process off the processors until `resume`.
  void pause() const;
  void resume();

 private:
  using Clock = std::chrono::steady_clock;

  wire::Writer new_request();
  void send(Descriptor request, const JobLimits& limits);
  void receive();
  wire::Reader wait_for_reply();
  void signal(int number) const;
  std::optional<int> end();
  double resident_bytes() const;

  std::optional<WorkerOptions> unsent_options_;
  std::optional<std::any> kept_in_caller_;  ///< Present if there is no process.
  pid_t process_ = -1;
  Descriptor socket_{-1};
  bool has_greeted_ = false;
  JobLimits limits_;
  Descriptor reply_{-1};
  std::optional<WorkerFailure> failure_;
  double first_bytes_ = 0;
  double seconds_ = 0;
  Clock::time_point last_look_;
};

}  // namespace weft
