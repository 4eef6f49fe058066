#include "tests/support/child_process.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <weft/error.h>

#include <csignal>
#include <cstring>

#include "runtime/io/file.h"
#include "runtime/support/spawn.h"

namespace weft::test {
namespace {

std::string outcome_of(const std::function<std::string()>& work) noexcept {
  try {
    return work();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::string in_child_process(const std::function<std::string()>& work) {
  const Descriptor reply = memory_file();
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, SIG_DFL);
    const std::string text = outcome_of(work);
    _exit(write(reply.get(), text.data(), text.size()) == std::ssize(text) ? 0 : 1);
  }
  const int status = wait_for_exit(child).value();
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  REQUIRE(status == 0);
  return read_file(fmt::format("/proc/self/fd/{}", reply.get()), 1 << 20);
}

}  // namespace weft::test
