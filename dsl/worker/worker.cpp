#include "dsl/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <weft/progress.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "runtime/support/fail.h"
#include "runtime/support/location.h"

namespace weft {
namespace {

std::filesystem::path worker_program() { return runtime_library().parent_path() / "weft" / "weft-worker"; }

[[noreturn]] void refuse_worker(const std::string& fault) {
  throw Error(Error::missing_dependency, fmt::format("Weft's worker, {}, {}", worker_program().string(), fault),
              "install libweft_runtime.so together with the folder weft beside it, from the Weft that this program was "
              "built with");
}

/// `status` is missing in a host that reaps its own children. That is why the worker reports its faults itself.
WorkerFailure failure_of(Fault fault, std::optional<int> status) {
  if (fault.signal == 0 && status && WIFSIGNALED(*status)) fault.signal = WTERMSIG(*status);
  if (fault.signal == SIGKILL) return {Error::memory_limit, "was killed, most likely for lack of memory", fault};
  const std::string reason = fault.signal != 0 ? strsignal(fault.signal)
                             : status          ? fmt::format("exit status {}", WEXITSTATUS(*status))
                                               : "exited or was killed";
  return {Error::crash, fmt::format("crashed ({})", reason), fault};
}

}  // namespace

Worker::Worker(WorkerOptions options) {
  if (options.in_caller) {
    kept_in_caller_.emplace();
    return;
  }
  unsent_options_ = std::move(options);
  if (access(worker_program().c_str(), X_OK) != 0)
    refuse_worker(fmt::format("cannot be run: {}", std::strerror(errno)));
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  const Descriptor second(ends[1]);  // Owned at once, since the next line may throw.
  socket_ = keep_descriptor(ends[0]);
  const Descriptor other_end = keep_descriptor(fcntl(second.get(), F_DUPFD_CLOEXEC, 0));
  // What a job prints must not mix with the host's results, but its diagnostics are passed on.
  const int errors = fcntl(STDERR_FILENO, F_GETFD) == 0 ? STDERR_FILENO : null_device;
  // A worker's own workers stay in its process group, so that they are paused and killed with it.
  process_ = spawn({worker_program(), worker_version, std::to_string(getpid())},
                   {null_device, null_device, errors, other_end.get()}, /*is_detached=*/!is_worker_process());
}

wire::Writer Worker::new_request() {
  wire::Writer request;
  request.write(std::exchange(unsent_options_, std::nullopt));
  return request;
}

void Worker::send(Descriptor request, const JobLimits& limits) {
  limits_ = limits;
  seconds_ = 0;
  last_look_ = Clock::now();
  if (kept_in_caller_) {
    reply_ = serve_request(std::move(request), *kept_in_caller_);
  } else if (!send_packet(socket_.get(), "request", request.get())) {
    fail(Error::cannot_write, "cannot send a job to Weft's worker: {}", std::strerror(errno));
  }
}

void Worker::receive() {
  std::optional<Packet> packet = receive_packet(socket_.get());
  if (!has_greeted_) {
    if (!packet) refuse_worker("does not start");
    if (packet->bytes != worker_version) refuse_worker("is of another version than this program");
    has_greeted_ = true;
  } else if (packet && packet->file) {
    reply_ = std::move(packet->file);
  } else {
    Fault fault;
    if (packet) std::memcpy(&fault, packet->bytes.data(), std::min(sizeof fault, packet->bytes.size()));
    failure_ = failure_of(fault, end());
  }
}

bool Worker::has_finished() {
  Interruption::check();
  // A longer gap means that this process was stopped, and perhaps the worker with it.
  constexpr double longest_gap = 0.5;
  const Clock::time_point before = std::exchange(last_look_, Clock::now());
  seconds_ += std::min(std::chrono::duration<double>(last_look_ - before).count(), longest_gap);
  for (pollfd socket{socket_.get(), POLLIN, 0}; !reply_ && !failure_ && poll(&socket, 1, 0) > 0;) receive();
  if (reply_ || failure_) return true;
  if (seconds_ > limits_.seconds) {
    failure_.emplace(Error::time_limit, fmt::format("did not finish in {:g} s", std::round(10 * limits_.seconds) / 10));
  } else if (resident_bytes() - first_bytes_ > limits_.bytes) {
    failure_.emplace(Error::memory_limit, fmt::format("took more than {:.0f} MiB of memory", limits_.bytes / 0x1p20));
  }
  if (failure_) end();
  return failure_.has_value();
}

wire::Reader Worker::wait_for_reply() {
  while (!has_finished()) wait_for_any({this});
  if (failure_) throw WorkerFailure(*failure_);
  wire::Reader reply(std::move(reply_));
  if (const auto error = reply.read<std::optional<Error>>()) throw Error(*error);
  return reply;
}

void Worker::wait_for_any(const std::vector<const Worker*>& workers) {
  std::vector<pollfd> sockets;
  for (const Worker* worker : workers) sockets.push_back({worker->socket_.get(), POLLIN, 0});
  poll(sockets.data(), sockets.size(), 25);
}

void Worker::signal(int number) const {
  if (process_ > 0) kill(is_worker_process() ? process_ : -process_, number);
}

void Worker::pause() const { signal(SIGSTOP); }

void Worker::resume() {
  signal(SIGCONT);
  last_look_ = Clock::now();
}

std::optional<int> Worker::end() {
  signal(SIGKILL);
  return process_ > 0 ? wait_for_exit(std::exchange(process_, -1)) : std::nullopt;
}

double Worker::resident_bytes() const {
  double size = 0, resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process_)) >> size >> resident;
  return resident * getpagesize();
}

}  // namespace weft
