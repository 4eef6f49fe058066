#pragma once

#include <weft/workload.h>

#include <optional>
#include <thread>
#include <vector>

namespace weft {

/// A kernel that a tool is about to launch on a workload's inputs.
struct PlannedRun {
  const Workload* workload = nullptr;
  std::optional<NamedSchedule> schedule;  ///< Nothing stands for the reference.
  int launches = 1;
};

/// Gives the first workload a note if `explain`'s counts put the runs at minutes. On large inputs it does so before it
/// returns. Counting would slow a small run down, so there it leaves the work to the thread that it returns, which
/// first waits a moment. Destroy that when the launches have ended, and before anything is timed.
[[nodiscard]] std::jthread announce_if_slow(std::vector<PlannedRun> runs);

}  // namespace weft
