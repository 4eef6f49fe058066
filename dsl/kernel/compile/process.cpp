#include "dsl/kernel/compile/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <thread>

#include "dsl/kernel/compile/error_bytes.h"
#include "runtime/cuda/context.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/descriptor.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t max_resident_bytes = std::int64_t{8} << 30;

int time_limit_seconds() {
  const char* setting = std::getenv("WEFT_COMPILE_SECONDS");
  const long seconds = setting ? std::strtol(setting, nullptr, 10) : 0;
  return seconds > 0 && seconds < 1'000'000 ? static_cast<int>(seconds) : 120;
}

/// Carries a child's output. Unlike a pipe it never fills, and other children may inherit it harmlessly.
class MemoryFile {
 public:
  MemoryFile() : file_(memfd_create("weft", MFD_CLOEXEC)) {
    if (!file_) fail("cannot make a file in memory: {}", std::strerror(errno));
  }

  int descriptor() const { return file_.get(); }

  bool empty() const { return lseek(file_.get(), 0, SEEK_CUR) == 0; }

  std::string contents() const {
    std::string text(lseek(file_.get(), 0, SEEK_END), '\0');
    text.resize(std::max<ssize_t>(0, pread(file_.get(), text.data(), text.size(), 0)));
    return text;
  }

 private:
  Descriptor file_;
};

/// A reply has a byte to say that the child started, then a verdict: 0 before a result, or an Error's kind before its
/// message.
[[noreturn]] void exit_with(const MemoryFile& reply, char verdict, const std::string& text) {
  const bool written = write(reply.descriptor(), &verdict, 1) == 1 &&
                       write(reply.descriptor(), text.data(), text.size()) == std::ssize(text);
  _exit(written ? 0 : 1);
}

[[noreturn]] void be_the_child(const std::function<std::string()>& work, const MemoryFile& reply) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The loader is broken for good if another thread was opening a library. A sanitizer's allocator may be too, and then
  // freeing a large block never returns.
  if (_r_debug.r_state != r_debug::RT_CONSISTENT) _exit(0);
  void* volatile block = std::malloc(std::size_t{2} << 20);
  std::free(block);
  if (write(reply.descriptor(), "+", 1) != 1) _exit(1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGINT, SIGTERM, SIGCHLD, SIGXFSZ})
    std::signal(signal, SIG_DFL);
  // Halide prints warnings, many times over, of mistakes that reach the user as an Error.
  if (!std::getenv("HL_DEBUG_CODEGEN")) std::cerr.setstate(std::ios::failbit);
  try {
    exit_with(reply, 0, work());
  } catch (const Error& error) {
    exit_with(reply, 1, error_to_bytes(error));
  } catch (const std::exception& error) {
    exit_with(reply, 1, error_to_bytes(Error(Error::internal, error.what())));
  } catch (...) {
    std::abort();  // It must not unwind into the parent's frames, whose files it would remove.
  }
}

/// Whether a process's only thread waits for a lock. A folder has two links, and one more for each that it holds.
bool is_deadlocked(pid_t process) {
  std::string waiting_in;
  std::ifstream(fmt::format("/proc/{}/wchan", process)) >> waiting_in;
  struct stat threads{};
  return waiting_in.find("futex") != std::string::npos &&
         stat(fmt::format("/proc/{}/task", process).c_str(), &threads) == 0 && threads.st_nlink == 3;
}

struct Ending {
  int status = 0;
  std::string reply;
  std::string exceeded;  ///< The limit, if it passed one.
  bool was_stuck = false;
};

/// A fork copies whatever locks other threads hold, and nothing in the child will release those.
Ending run_once(const std::function<std::string()>& work, int seconds, Clock::time_point deadline) {
  const std::int64_t memory_limit = resident_bytes(getpid()) + max_resident_bytes;
  const MemoryFile reply;
  const pid_t child = fork();
  if (child < 0) fail("cannot start the compiler's process: {}", std::strerror(errno));
  if (child == 0) be_the_child(work, reply);
  Ending ending;
  int locked_checks = 0;
  for (int polls = 1; waitpid(child, &ending.status, WNOHANG) == 0; ++polls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (polls % 50 != 0 || ending.was_stuck) continue;
    if (Clock::now() > deadline) ending.exceeded = fmt::format("{} seconds", seconds);
    if (resident_bytes(child) > memory_limit)
      ending.exceeded = fmt::format("{} GiB of memory", max_resident_bytes >> 30);
    locked_checks = is_deadlocked(child) ? locked_checks + 1 : 0;
    ending.was_stuck = locked_checks >= 10 || (polls >= 1000 && reply.empty());
    if (ending.was_stuck || !ending.exceeded.empty()) kill(child, SIGKILL);
  }
  ending.reply = reply.contents();
  ending.was_stuck |= ending.status == 0 && ending.reply.empty();
  return ending;
}

std::string run_child(const std::function<std::string()>& work, const Span& blamed, int seconds) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(seconds);
  Ending ending = run_once(work, seconds, deadline);
  while (ending.was_stuck && Clock::now() < deadline) ending = run_once(work, seconds, deadline);
  if (ending.was_stuck) ending.exceeded = fmt::format("{} seconds", seconds);
  if (!ending.exceeded.empty()) {
    refuse(blamed, "compiling this schedule passed the limit of " + ending.exceeded,
           "unroll, vectorise and inline less; WEFT_COMPILE_SECONDS sets the time limit",
           ending.exceeded.ends_with("seconds") ? Error::time_limit : Error::memory_limit);
  }
  const int code = WIFEXITED(ending.status) ? WEXITSTATUS(ending.status) : -1;
  if (code == 0 && ending.reply.size() == 1) return "";
  if (code == 0 && ending.reply[1] == 0) return ending.reply.substr(2);
  if (code == 0) throw error_from_bytes(ending.reply.substr(2));
  if (code < 0 && WTERMSIG(ending.status) == SIGXFSZ)
    fail(Error::cannot_write, "cannot write the compiled code: {}", std::strerror(EFBIG));
  if (code < 0 && WTERMSIG(ending.status) == SIGKILL) {
    const double gibibytes = static_cast<double>(physical_memory()) / 0x1p30;
    refuse(blamed,
           fmt::format("the compiler was killed, most likely because {:.1f} GiB of memory is too little", gibibytes),
           "give the machine or its container more, or unroll, vectorise and inline less", Error::memory_limit);
  }
  refuse(blamed,
         fmt::format("Halide crashed on this schedule ({})",
                     code < 0 ? strsignal(WTERMSIG(ending.status)) : fmt::format("exit status {}", code)),
         "remove directives until it compiles, to find the one at fault", Error::crash);
}

}  // namespace

std::string run_isolated(const std::function<std::string()>& work, const Span& blamed, int seconds) {
  if (seconds == 0) seconds = time_limit_seconds();
  const auto run = [&] { return run_child(work, blamed, seconds); };
  // A child does get the statuses of its own children, so it can wait in this process's place.
  return may_lose_statuses() ? run_child(run, blamed, seconds) : run();
}

bool child_can_use(Target::Api api) {
  if (api == Target::Api::cuda) return !cuda::driver_has_started();
  return api == Target::Api::cpu || dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr;
}

bool may_lose_statuses() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  return action.sa_handler != SIG_DFL || (action.sa_flags & SA_NOCLDWAIT) != 0;
}

int wait_for_status(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

std::int64_t resident_bytes(pid_t process) {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> size >> resident;
  return resident * getpagesize();
}

}  // namespace weft
