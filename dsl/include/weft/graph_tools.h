#pragma once

// What `weft graph` does: check the passes, plan the kernels, and run.

#include <weft/dispatch.h>
#include <weft/graph_workload.h>
#include <weft/kernel_group.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace weft {

/// A graph after one pass.
struct PassStep {
  std::string pass;
  bool is_for_target = false;  ///< Whether it is one of those that follow `GraphOptions::passes`.
  bool may_round = false;      ///< Otherwise the results must keep their bits.
  int changes = 0;
  std::size_t nodes = 0;
  std::map<std::string, int> kinds;  ///< The number of nodes of each class of op.
  std::map<std::string, int> ops;
  double max_abs_diff = 0;  ///< From the original's outputs.
  std::string mismatch;     ///< The first value that the pass changed by more than it may. It is empty if none.
};

struct PassReport {
  std::string name;  ///< The workload's.
  PassStep original;
  std::vector<PassStep> steps;
  Graph before;
  Graph after;  ///< The result of `GraphOptions::passes`, which any target can compile.

  bool agrees() const;
};

struct CheckPassesOptions : GraphOptions {
  bool target_passes = true;  ///< Whether to go on with the passes that prepare the graph for the target's kernels.
};

/// Runs the passes one by one, and compares the interpreter's outputs before and after each. A pass that changes them
/// by more than it may is reported in its step, and is not an Error. It compiles nothing.
PassReport check_passes(const GraphWorkload& workload, const CheckPassesOptions& options = {});

std::string to_string(const PassReport& report);
std::string to_json(const PassReport& report);
std::string to_html(const PassReport& report);

struct GraphPlan {
  std::string name;                 ///< The workload's.
  std::vector<KernelGroup> groups;  ///< In the order in which they run.
  int kernels = 0;                  ///< The groups that are not a user's op.
  int distinct_kernels = 0;
  Dim bytes_moved;
  Dim bytes_saved;
};

/// Cuts the graph into kernels as `compile` would, and writes the planned schedules that `options.schedules` lacks. It
/// compiles nothing and needs no GPU. The counts of bytes keep the symbols to which the workload gives no value.
GraphPlan plan_kernels(const GraphWorkload& workload, const GraphOptions& options = {});

std::string to_string(const GraphPlan& plan);
std::string to_json(const GraphPlan& plan);
std::string to_html(const GraphPlan& plan);

/// With a folder of `schedules` the graph is always fused, and a mistake in one of its files is an Error.
struct GraphRunOptions : DispatchOptions {
  bool interpret = false;                 ///< Whether to run the graph as it is written, on the interpreter.
  std::vector<std::string> output_files;  ///< Each is `FILE` or `NAME=FILE`.
};

struct GraphRunResult {
  std::optional<int> kernels;  ///< How many a call launches. There are none for the interpreter.
  double seconds = 0;          ///< Of one call.
  Tensors outputs;             ///< Of the first call.
  OutputFiles files;
};

/// Runs the graph as a Dispatcher would, writes the output files and times a call.
GraphRunResult run(const GraphWorkload& workload, const GraphRunOptions& options = {});

std::string to_string(const GraphRunResult& result);
std::string to_json(const GraphRunResult& result);

}  // namespace weft
