// Runs a program as a command, which removes its temporary files and ends its child processes when a signal stops it.
// The signal handler only posts a semaphore. A dedicated thread does the cleanup, and then raises the signal again.

#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>
#include <weft/command.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <new>
#include <thread>

#include "runtime/io/file_uses.h"
#include "runtime/support/descendants.h"
#include "runtime/support/fail.h"
#include "runtime/support/temporaries.h"

namespace weft {
namespace {

std::atomic<bool> only_notes = false;
std::atomic<int> noted = 0, fatal = 0;
sem_t fatal_has_come;

void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void on_signal(int signal) {
  if (only_notes) {
    noted = signal;
  } else if (int none = 0; fatal.compare_exchange_strong(none, signal)) {
    sem_post(&fatal_has_come);
  }
}

/// A signal handler may call only async-signal-safe functions, so the cleanup runs on its own thread.
void clean_up_after_signal(const std::set<pid_t>& inherited_children) {
  while (sem_wait(&fatal_has_come) != 0) {
  }
  const auto for_good = defer_cleanup();
  end_descendants(inherited_children);
  remove_temporaries();
  die_of(fatal);
  constexpr int signalled = 128;
  _exit(signalled + fatal);  // PID 1 of a container is not killed by a signal that it raises itself.
}

/// Installs a handler, unless the signal is ignored, as under nohup.
void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

/// Reopens closed standard streams, or else the next file to be opened would take that descriptor and receive what is
/// printed. Standard output gets a read-only descriptor, so that printing a result still fails.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) >= 0) continue;
    if (open(stream == STDOUT_FILENO ? "/" : "/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY) != stream) {
      fail(Error::bad_file, "the standard stream {} is closed", stream);
    }
  }
}

void begin_command() {
  fill_closed_streams();
  start_recording_file_uses();
  start_tracking_temporaries();
  sem_init(&fatal_has_come, /*pshared=*/0, 0);
  // A shell that execs this program may leave it children, which the cleanup must spare.
  std::thread(clean_up_after_signal, descendants()).detach();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU})
    handle(signal, on_signal);
  // Unlike SIG_IGN, an empty handler is not inherited by the programs that this one starts.
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle(signal, [](int) {});
}

/// Blocks forever if a signal is ending the process, so that the errors which the cleanup causes are not reported.
void yield_to_signal() {
  while (fatal != 0) pause();
}

void check_standard_output() {
  const int error = std::fflush(stdout) != 0 ? errno : 0;
  if (error != 0) fail(Error::cannot_write, "cannot write to standard output: {}", std::strerror(error));
  if (std::ferror(stdout) != 0) fail(Error::cannot_write, "cannot write to standard output");
}

/// The Error that stands for the exception in flight.
Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::filesystem::filesystem_error& error) {
    return {Error::bad_file, error.what()};
  } catch (const std::bad_alloc&) {
    return {Error::memory_limit, "out of memory"};
  } catch (const std::exception& error) {
    // fmt throws a std::system_error when it cannot print.
    const bool cannot_print = std::ferror(stdout) != 0 || std::ferror(stderr) != 0;
    return {cannot_print ? Error::cannot_write : Error::internal, error.what()};
  } catch (...) {
    return {Error::internal, "an exception of an unknown type, such as one of Halide's, was not handled"};
  }
}

}  // namespace

CommandResult run_as_command(const std::function<int()>& program) {
  try {
    begin_command();
    const int status = program();
    yield_to_signal();
    check_standard_output();
    return {status, ""};
  } catch (...) {
    yield_to_signal();
    const Error error = current_error();
    // An error with a span already has the word "error" after its location.
    const char* prefix = error.code() == Error::internal ? "internal error, a bug in Weft: " : "error: ";
    const std::string text = (error.span().source ? "" : prefix) + std::string(error.what());
    return {static_cast<int>(error.kind()), text.ends_with('\n') ? text : text + "\n"};
  }
}

void note_signals_only() { only_notes = true; }

int noted_signal() { return noted; }

}  // namespace weft
