#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "bench/cpu/cases.h"
#include "bench/harness/harness.h"

namespace weft::bench {
namespace {

/// After a call OpenBLAS's threads spin for tens of milliseconds, which takes cores from the epilogue and from the next
/// sample. It reads the setting for that as it loads, so the program starts again with 2^16 cycles.
void restart_with_brief_spinning(char** argv) {
  constexpr const char* setting = "OPENBLAS_THREAD_TIMEOUT";
  if (std::getenv(setting)) return;
  setenv(setting, "16", /*replace=*/1);
  execv("/proc/self/exe", argv);
  fmt::print(stderr, "warning: cannot restart with {} set, so OpenBLAS may slow the other sides\n", setting);
}

std::string describe_machine() {
  return fmt::format("{}; {}; {}", describe_processor(), describe_opencv(), describe_openblas());
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  restart_with_brief_spinning(argv);
  add_stencil_cases();
  add_gemm_cases();
  add_command_cases();
  return run_benchmarks(argc, argv, describe_machine);
}
