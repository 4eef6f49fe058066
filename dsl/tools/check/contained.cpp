#include "dsl/tools/check/contained.h"

#include <HalideRuntime.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>

#include "dsl/kernel/compile/process.h"
#include "runtime/kernel/call_context.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

struct Fault {
  int signal;
  const void* address;
};

Fault* childs_fault = nullptr;

void note_fault(int signal, siginfo_t* info, void* /*context*/) {
  *childs_fault = {signal, signal == SIGSEGV ? info->si_addr : nullptr};
  _exit(0);
}

/// The pool would otherwise hand a kernel the right values, left over from its last run.
void* allocate_poisoned(void* user_context, std::size_t bytes) {
  void* memory = halide_default_malloc(user_context, bytes);
  return memory != nullptr ? std::memset(memory, 0xFF, bytes) : nullptr;
}

void prepare_child(Fault* fault, int seconds) {
  childs_fault = fault;
  struct sigaction action{};
  action.sa_sigaction = note_fault;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM}) sigaction(signal, &action, nullptr);
  alarm(seconds);
  halide_set_custom_malloc(allocate_poisoned);
}

}  // namespace

Ending run_contained(const std::function<std::string()>& work, int seconds) {
  // A child would wait for workers that it does not have. Either process starts new ones when it needs them.
  if (!CallContext::run_if_idle(halide_shutdown_thread_pool)) fail("cannot check a schedule while a kernel is running");
  void* page = mmap(nullptr, sizeof(Fault), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail("cannot map memory: {}", std::strerror(errno));
  const std::shared_ptr<Fault> fault(static_cast<Fault*>(page), [](Fault* start) { munmap(start, sizeof(Fault)); });
  const std::string result = run_isolated(
      [&] {
        prepare_child(fault.get(), seconds);
        return work();
      },
      {}, 2 * seconds);
  if (fault->signal == 0) return {.result = result};
  if (fault->signal == SIGALRM) return {.failure = fmt::format("did not finish in {} s", seconds), .hung = true};
  return {.failure = fmt::format("crashed ({})", strsignal(fault->signal)), .address = fault->address};
}

}  // namespace weft
