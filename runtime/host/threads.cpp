#include <HalideRuntime.h>
#include <sched.h>
#include <weft/device.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "runtime/host/cgroup_limits.h"
#include "runtime/kernel/call_context.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

constexpr int max_threads = 256;  // Halide's limit.

int usable_processors() {
  cpu_set_t mask;
  const double processors =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  const double quota = std::ceil(read_cgroup_limits().processors);
  return static_cast<int>(std::clamp<double>(std::min(processors, quota), 1, max_threads));
}

}  // namespace

void set_thread_count(int threads) {
  if (threads < 0 || threads > max_threads) {
    fail("the thread count must be from 1 to {}, or 0 for one a processor, not {}", max_threads, threads);
  }
  if (threads == 0) threads = usable_processors();
  // Halide goes on using every worker that it has started, so a smaller pool must be a new one.
  if (threads < halide_get_num_threads() && !CallContext::run_if_idle(halide_shutdown_thread_pool)) {
    fail("cannot lower the thread count to {} while a kernel is running", threads);
  }
  halide_set_num_threads(threads);
}

int thread_count() {
  if (halide_get_num_threads() == 0) halide_set_num_threads(0);  // Makes Halide choose its default.
  return halide_get_num_threads();
}

}  // namespace weft

/// Replaces Halide's weak definition, which counts every processor of the machine.
extern "C" int halide_host_cpu_count() { return weft::usable_processors(); }
