// weft-worker VERSION HOST: runs the jobs that the process HOST sends to it. See dsl/worker/worker.h.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "dsl/worker/channel.h"
#include "dsl/worker/job.h"

namespace weft {
namespace {

void report_fault(int signal, siginfo_t* info, void* /*context*/) {
  const Fault fault{signal, signal == SIGSEGV ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0};
  send_packet(worker_socket, {reinterpret_cast<const char*>(&fault), sizeof fault});
  _exit(EXIT_FAILURE);
}

void prepare_process() {
  is_worker_process() = true;
  fcntl(worker_socket, F_SETFD, FD_CLOEXEC);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  struct sigaction action{};
  action.sa_sigaction = report_fault;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGXFSZ}) sigaction(signal, &action, nullptr);
  // Halide prints warnings, many times over, of mistakes that reach the user as an Error.
  if (std::getenv("HL_DEBUG_CODEGEN") == nullptr) std::cerr.setstate(std::ios::failbit);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  using namespace weft;
  if (argc != 3) {
    std::cerr << "weft-worker is started by Weft's library, and has no use on its own\n";
    return static_cast<int>(Error::Kind::bad_input);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  send_packet(worker_socket, worker_version);
  // A host that died before the prctl has left this process to another parent.
  if (std::string_view(argv[1]) != worker_version || argv[2] != std::to_string(getppid())) return EXIT_FAILURE;
  prepare_process();
  std::any kept;
  while (std::optional<Packet> request = receive_packet(worker_socket)) {
    // Without a reply, the host would wait for as long as this process lives.
    if (!send_packet(worker_socket, "reply", serve_request(std::move(request->file), kept).get())) _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);  // A kernel's threads may still be running, so no destructor must.
}
