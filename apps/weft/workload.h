#pragma once

// Turns the flags that commands share into the library's options.

#include <fmt/format.h>
#include <weft/dispatch.h>
#include <weft/graph_workload.h>
#include <weft/run_folder.h>
#include <weft/workload.h>

#include "apps/weft/commands.h"

namespace weft::cli {

/// While it lives, standard output goes to standard error.
class DivertedOutput {
 public:
  DivertedOutput();
  DivertedOutput(const DivertedOutput&) = delete;
  DivertedOutput& operator=(const DivertedOutput&) = delete;
  ~DivertedOutput();

 private:
  int saved_;
};

/// Takes every flag but -o, whose meaning differs from one command to the next. Notes go to standard error.
WorkloadOptions workload_options(const Options& options);

/// Builds a workload, and sends what its generator prints to standard error, since that is not the command's result.
Workload load_workload(const std::string& pipeline, const WorkloadOptions& options);
Workload load_workload(const Options& options);

/// What -s says, for a command that takes one schedule.
ScheduleChoice chosen_schedule(const Options& options);

/// Prints what `run` makes of a folder of pictures, and returns the exit status.
int run_on_folder(const Options& options, const std::function<FolderRunResult()>& run);

/// Reads the graph's file, and types it as -i, --type and -D ask.
GraphWorkload load_graph_workload(const Options& options);

/// What the flags ask of the graph compiler.
GraphOptions graph_options(const Options& options);

/// Prints a result as text, or as JSON if --json is given.
template <class Result>
void print(const Result& result, const Options& options) {
  fmt::print("{}", options.json ? to_json(result) : to_string(result));
  std::fflush(stdout);  // What follows on standard error refers to it.
}

}  // namespace weft::cli
