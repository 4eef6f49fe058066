#include <HalideRuntime.h>
#include <sched.h>
#include <weft/device.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "runtime/call_context.h"
#include "runtime/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr int max_threads = 256;  // Halide's limit.
constexpr double unlimited = std::numeric_limits<double>::infinity();

/// The processors' worth of time that one control group grants, in version 2 or version 1 of the interface.
double quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : unlimited;
}

/// The least quota of the process's control groups and their ancestors.
double processor_quota() {
  double least = unlimited;
  std::ifstream groups("/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    fs::path group = fs::path("/sys/fs/cgroup") / controllers;
    least = std::min(least, quota_of(group));
    for (const fs::path& name : fs::path(path).relative_path()) least = std::min(least, quota_of(group /= name));
  }
  return least;
}

int usable_processors() {
  cpu_set_t mask;
  const double processors =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<double>(std::min(processors, std::ceil(processor_quota())), 1, max_threads));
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
  if (halide_get_num_threads() == 0) halide_set_num_threads(0);  // Settles the default.
  return halide_get_num_threads();
}

}  // namespace weft

/// Replaces Halide's weak definition, which counts every processor of the machine.
extern "C" int halide_host_cpu_count() { return weft::usable_processors(); }
