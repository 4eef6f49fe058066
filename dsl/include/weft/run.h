#pragma once

#include <weft/profile.h>
#include <weft/workload.h>

#include <optional>
#include <string>

namespace weft {

struct RunOptions {
  bool profile = false;  ///< Whether to measure each Func's time and memory, which takes a second kernel.
};

struct RunResult {
  std::string schedule;
  bool guarded = false;  ///< Whether this size ran the schedule's guarded variant.
  double seconds = 0;    ///< Of one launch.
  Tensors outputs;       ///< On the kernel's device. A picture is H×W×C, as in its file.
  OutputFiles files;
  std::optional<Profile> profile;
};

/// Compiles a schedule, runs it on the workload's inputs, writes the workload's `output_files` and times a launch.
RunResult run(const Workload& workload, const ScheduleChoice& schedule = {}, const RunOptions& options = {});

std::string to_string(const RunResult& result);
std::string to_json(const RunResult& result);

}  // namespace weft
