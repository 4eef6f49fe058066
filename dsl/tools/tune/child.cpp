#include "dsl/tools/tune/child.h"

#include <HalideRuntime.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "dsl/kernel/compile/generator_file.h"
#include "dsl/kernel/compile/process.h"
#include "dsl/tools/explain/explanation.h"
#include "runtime/kernel/call_context.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

bool receive_bytes(int descriptor, void* to, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = recv(descriptor, static_cast<char*>(to) + done, count - done, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(got, 0);
  }
  return true;
}

/// A child would wait for workers that it does not have, so the pool is ended first, between kernels.
pid_t fork_without_pool() {
  pid_t process = -1;
  const auto start = [&] {
    halide_shutdown_thread_pool();
    process = fork();
  };
  const Clock::time_point first_try = Clock::now();
  while (!CallContext::run_if_idle(start)) {
    if (seconds_since(first_try) > 10) fail("cannot tune while other threads run kernels without a pause");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return process;
}

[[noreturn]] void be_the_child(const std::function<void(const Channel&)>& work, const Channel& channel) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTERM}) std::signal(signal, SIG_DFL);
  try {
    discard_standard_output();
    work(channel);
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void Channel::send(const Message& message) const {
  std::string bytes;
  const auto add_count = [&](std::size_t count) { bytes.append(reinterpret_cast<const char*>(&count), sizeof count); };
  add_count(message.size());
  for (const std::string& part : message) {
    add_count(part.size());
    bytes += part;
  }
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t sent = ::send(descriptor_, bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;  // The next `receive` shows that the other end is gone.
    done += std::max<ssize_t>(sent, 0);
  }
}

std::optional<Message> Channel::receive() const {
  std::size_t count = 0;
  if (!receive_bytes(descriptor_, &count, sizeof count)) return std::nullopt;
  Message message(count);
  for (std::string& part : message) {
    if (!receive_bytes(descriptor_, &count, sizeof count)) return std::nullopt;
    part.resize(count);
    if (!receive_bytes(descriptor_, part.data(), count)) return std::nullopt;
  }
  return message;
}

/// Memory shared with a child that leaves the work to a child of its own, whose status it does get.
struct Child::Watch {
  std::atomic<pid_t> worker = 0;
  std::atomic<int> status = 0;

  static std::shared_ptr<Watch> make() {
    void* page = mmap(nullptr, sizeof(Watch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) fail("cannot map memory: {}", std::strerror(errno));
    return {new (page) Watch, [](Watch* watch) { munmap(watch, sizeof(Watch)); }};
  }

  /// Returns only in the worker. The link stays open until the status is here.
  void fork_worker() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t process = fork();
    if (process == 0) {
      worker = getpid();
      return;
    }
    status = process < 0 ? W_EXITCODE(1, 0) : wait_for_status(process);
    _exit(0);
  }
};

Child::Child(const std::function<void(const Channel&)>& work)
    : watch_(may_lose_statuses() ? Watch::make() : nullptr),
      first_bytes_(static_cast<double>(resident_bytes(getpid()))) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot make a link to a child process: {}", std::strerror(errno));
  }
  process_ = fork_without_pool();
  const int error = errno;
  close(ends[process_ == 0 ? 0 : 1]);
  if (process_ == 0) {
    setpgid(0, 0);
    if (watch_) watch_->fork_worker();
    be_the_child(work, Channel(ends[1]));
  }
  if (process_ < 0) {
    close(ends[0]);
    fail("cannot start a child process: {}", std::strerror(error));
  }
  setpgid(process_, process_);  // Either side may run first.
  channel_ = Channel(ends[0]);
}

Child::~Child() {
  end();
  close(channel_.descriptor());
}

int Child::end() {
  const pid_t process = std::exchange(process_, -1);
  if (process < 0) return 0;
  kill(-process, SIGKILL);
  const int status = wait_for_status(process);
  return watch_ ? watch_->status.load() : status;
}

double Child::bytes() const { return static_cast<double>(resident_bytes(watch_ ? watch_->worker.load() : process_)); }

Child::State Child::look(const Limits& limits) {
  // A longer gap means that this process was stopped, and perhaps the child with it.
  constexpr double longest_gap = 0.5;
  seconds_ += std::min(seconds_since(std::exchange(last_look_, Clock::now())), longest_gap);
  if (pollfd link{channel_.descriptor(), POLLIN, 0}; poll(&link, 1, 0) > 0) {
    if (std::optional<Message> message = channel_.receive()) {
      answer_ = std::move(*message);
      return State::answered;
    }
    const int status = end();
    failure_ = WIFSIGNALED(status) ? fmt::format("crashed ({})", strsignal(WTERMSIG(status)))
                                   : fmt::format("crashed (exit status {})", WEXITSTATUS(status));
    return State::crashed;
  }
  const bool is_late = seconds_ > limits.seconds;
  if (!is_late && bytes() - first_bytes_ <= limits.bytes) return State::working;
  end();
  failure_ = is_late ? fmt::format("did not finish in {:.1f} s", limits.seconds)
                     : "took more than " + format_bytes(limits.bytes);
  return is_late ? State::out_of_time : State::out_of_memory;
}

void Child::restart_clock() {
  seconds_ = 0;
  last_look_ = Clock::now();
}

void Child::count_memory_from_now() { first_bytes_ = bytes(); }

void Child::hold() const {
  if (process_ > 0) kill(-process_, SIGSTOP);
}

void Child::release() {
  if (process_ > 0) kill(-process_, SIGCONT);
  last_look_ = Clock::now();
}

void wait_for_any(const std::vector<const Child*>& children) {
  std::vector<pollfd> links;
  links.reserve(children.size());
  for (const Child* child : children) links.push_back({child->channel().descriptor(), POLLIN, 0});
  poll(links.data(), links.size(), 25);
}

}  // namespace weft::tune
