#include "dsl/compile/process.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <thread>

#include "dsl/schedule/diagnostic.h"
#include "runtime/fail.h"

namespace weft {
namespace {

constexpr std::int64_t max_resident_bytes = std::int64_t{8} << 30;

/// A child's status if another thread was opening or closing a library. Its own loader is then broken for good.
constexpr int forked_in_loader = 75;

int time_limit_seconds() {
  const char* setting = std::getenv("WEFT_COMPILE_SECONDS");
  const long seconds = setting ? std::strtol(setting, nullptr, 10) : 0;
  return seconds > 0 && seconds < 1'000'000 ? static_cast<int>(seconds) : 120;
}

/// Carries a child's output. Unlike a pipe it never fills, and other children may inherit it harmlessly.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("weft", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail("cannot make a file in memory: {}", std::strerror(errno));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  std::string contents() const {
    std::string text(lseek(descriptor_, 0, SEEK_END), '\0');
    text.resize(std::max<ssize_t>(0, pread(descriptor_, text.data(), text.size(), 0)));
    return text;
  }

 private:
  int descriptor_;
};

/// The exit status is 0 or the Error's kind, and the file holds the result or the message.
[[noreturn]] void be_the_child(const std::function<std::string()>& work, const MemoryFile& reply) {
  if (_r_debug.r_state != r_debug::RT_CONSISTENT) _exit(forked_in_loader);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int signal : {SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  // Halide prints warnings, many times over, of mistakes that reach the user as an Error.
  if (!std::getenv("HL_DEBUG_CODEGEN")) std::cerr.setstate(std::ios::failbit);
  int status = 0;
  std::string text;
  try {
    text = work();
  } catch (const Error& error) {
    status = static_cast<int>(error.kind());
    text = error.what();
  } catch (const std::exception& error) {
    status = static_cast<int>(Error::Kind::internal);
    text = error.what();
  }
  const bool written = write(reply.descriptor(), text.data(), text.size()) == static_cast<ssize_t>(text.size());
  _exit(written ? status : 1);
}

std::int64_t resident_bytes(pid_t process) {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> size >> resident;
  return resident * getpagesize();
}

}  // namespace

std::string run_isolated(const std::function<std::string()>& work, const Span& blamed, int seconds) {
  if (seconds == 0) seconds = time_limit_seconds();
  const MemoryFile reply;
  const std::int64_t memory_limit = resident_bytes(getpid()) + max_resident_bytes;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  int status = 0;
  std::string exceeded;
  do {
    const pid_t child = fork();
    if (child < 0) fail("cannot start the compiler's process: {}", std::strerror(errno));
    if (child == 0) be_the_child(work, reply);
    for (int polls = 1; waitpid(child, &status, WNOHANG) == 0; ++polls) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (polls % 50 != 0) continue;
      if (std::chrono::steady_clock::now() > deadline) exceeded = fmt::format("{} seconds", seconds);
      if (resident_bytes(child) > memory_limit) exceeded = fmt::format("{} GiB of memory", max_resident_bytes >> 30);
      if (!exceeded.empty()) kill(child, SIGKILL);
    }
  } while (WIFEXITED(status) && WEXITSTATUS(status) == forked_in_loader && std::chrono::steady_clock::now() < deadline);
  if (!exceeded.empty()) {
    refuse(blamed, "compiling this schedule passed the limit of " + exceeded,
           "unroll, vectorise and inline less; WEFT_COMPILE_SECONDS sets the time limit");
  }
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == 0) return reply.contents();
  for (const Error::Kind kind : {Error::Kind::bad_input, Error::Kind::no_gpu, Error::Kind::internal}) {
    if (code == static_cast<int>(kind)) throw Error(reply.contents(), kind);
  }
  refuse(blamed,
         fmt::format("Halide crashed on this schedule ({})",
                     code < 0 ? strsignal(WTERMSIG(status)) : fmt::format("exit status {}", code)),
         "remove directives until it compiles, to find the one at fault");
}

ProgramResult run_program(const std::vector<std::string>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  const MemoryFile output;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    fail("cannot run {}: {}\nhint: install it, or put it on the PATH", arguments[0], std::strerror(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, output.contents()};
}

}  // namespace weft
