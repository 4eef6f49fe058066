#pragma once

// Runs a pipeline on every picture of a folder.

#include <weft/bundle.h>
#include <weft/error.h>
#include <weft/workload.h>

#include <string>
#include <vector>

namespace weft {

struct FolderRunResult {
  struct Failure {
    std::string path;
    Error error;
  };

  std::vector<std::string> pictures;  ///< The paths of those that were run, in the order of their names.
  std::vector<Failure> failures;
  std::vector<std::string> skipped;  ///< The folder's other entries, without the hidden ones.
  double seconds = 0;                ///< Of everything, compiling included.
};

/// Whether one of the `input_files` is a folder.
bool has_input_folder(const WorkloadOptions& options);

/// Runs each JPEG and PNG file in the one folder among the `input_files`, several at a time. Each of the `output_files`
/// is a folder too, which gets a file of the same name. A picture's own error is listed in the result, and an error
/// that would stop every picture is thrown. The pipeline is compiled once for each depth and number of channels.
FolderRunResult run_folder(const std::string& pipeline, const WorkloadOptions& options,
                           const ScheduleChoice& schedule = {});
FolderRunResult run_folder(const Bundle& bundle, const WorkloadOptions& options);

std::string to_string(const FolderRunResult& result);
std::string to_json(const FolderRunResult& result);
/// Each failure's error, ready to print.
std::string describe_faults(const FolderRunResult& result);

}  // namespace weft
