#include "dsl/tools/explain/slow_runs.h"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <numeric>

#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/explain/explain.h"

namespace weft {
namespace {

double seconds_of(const PlannedRun& run) try {
  const Workload& workload = *run.workload;
  const Algorithm& algorithm = workload.algorithm();
  const Schedule schedule = run.schedule ? workload.evaluate(*run.schedule) : reference_schedule(algorithm);
  const Target target = run.schedule ? workload.target() : Target();
  return run.launches * explain_schedule(algorithm, schedule, target, {workload.shapes(), workload.scalars()}).seconds;
} catch (const Error&) {
  return 0;  // The run itself reports what is wrong.
}

void announce(const std::vector<PlannedRun>& runs, const std::stop_token& stop) {
  double total = 0, longest = 0;
  std::string slowest;
  for (const PlannedRun& run : runs) {
    if (stop.stop_requested()) return;
    const double seconds = seconds_of(run);
    total += seconds;
    if (seconds > longest) slowest = run.schedule ? run.schedule->name : "the reference";
    longest = std::max(longest, seconds);
  }
  if (total < 90 || stop.stop_requested()) return;
  const bool is_hours = total > 2 * 3600;
  runs.front().workload->note(fmt::format("explain's counts put this run at roughly {:.0f} {}{}",
                                          total / (is_hours ? 3600 : 60), is_hours ? "hours" : "minutes",
                                          runs.size() > 1 ? fmt::format(", and {} takes the longest", slowest) : ""));
}

}  // namespace

std::jthread announce_if_slow(std::vector<PlannedRun> runs) {
  const Workload& workload = *runs.front().workload;
  if (!workload.options().on_note) return {};
  double elements = 0;
  for (const auto& [name, shape] : workload.shapes())
    elements += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  if (elements > 0x1p25) {
    announce(runs, {});
    return {};
  }
  return std::jthread([runs = std::move(runs)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
    announce(runs, stop);
  });
}

}  // namespace weft
