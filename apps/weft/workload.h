#pragma once

// Turns the flags that commands share into the library's options.

#include <fmt/format.h>
#include <weft/workload.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/weft/commands.h"

namespace weft::cli {

/// Each `NAME=VALUE` of -D.
std::map<std::string, std::string> parse_defines(const std::vector<std::string>& defines);

/// What --type says, if it was given.
std::optional<DType> requested_type(const Options& options);

/// All but -o, whose meaning differs from one command to the next. Notes go to standard error.
WorkloadOptions workload_options(const Options& options);

/// Builds a workload, and sends what its generator prints to standard error, since that is not the command's result.
Workload load_workload(const std::string& pipeline, const WorkloadOptions& options);
Workload load_workload(const Options& options);

/// What -s says, for a command that takes one schedule.
ScheduleChoice chosen_schedule(const Options& options);

void print_note(const std::string& note);

/// Prints a result as text, or as JSON if --json is given.
template <class Result>
void print(const Result& result, const Options& options) {
  fmt::print("{}", options.json ? to_json(result) : to_string(result));
  std::fflush(stdout);  // What follows on standard error refers to it.
}

}  // namespace weft::cli
