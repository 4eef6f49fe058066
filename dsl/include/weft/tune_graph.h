#pragma once

#include <weft/dispatch.h>
#include <weft/tune.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weft {

/// It needs `schedules`.
struct GraphTuneOptions : GraphOptions {
  double budget = 60;  ///< In seconds, for all kernels together. With a `runner` it is the sum over all machines.
  DimValues dims;      ///< The symbols' values, at which the kernels are timed.
  JobRunner runner;    ///< Shares the kernels out. Without one they are tuned here, one after the other.
  /// Polled on the calling thread. Once it is true the work ends, and what is finished stays in the folder.
  std::function<bool()> is_interrupted;
};

struct TunedKernel {
  enum class Status {
    tuned,       ///< Its file has the search's winner.
    planned,     ///< No candidate beat the planned schedule, or the kernel is too quick to deserve a search.
    kept,        ///< Its file had been tuned or edited before.
    unfinished,  ///< Its search failed, was lost or was interrupted, so another run will search it.
  };

  std::string name;
  Status status = Status::unfinished;
  int launches = 0;   ///< In one call of the graph.
  double before = 0;  ///< The seconds of one launch under the planned schedule, or 0 if it was not timed.
  double after = 0;
  int candidates = 0;
};

struct GraphTuning {
  std::vector<TunedKernel> kernels;  ///< Those that take the most time first.
  std::vector<std::string> fusions;  ///< Each change to the plan, in words.
  std::string hardware;              ///< What the files in the folder were timed on. It is empty if nothing was.
  /// The subfolders that have the results from any other hardware, by its name.
  std::map<std::string, std::filesystem::path> other_folders;
  double seconds = 0;  ///< How much of the budget was used.
};

/// Times a typed graph's kernels, tries other fusions, and searches each kernel for its share of the budget. It writes
/// the plan and the schedules to `options.schedules`, and replaces no file there that has been tuned or edited.
GraphTuning tune_graph(const Graph& graph, const GraphTuneOptions& options);

std::string to_string(const GraphTuning& tuning);
std::string to_json(const GraphTuning& tuning);
std::string to_html(const GraphTuning& tuning);

}  // namespace weft
