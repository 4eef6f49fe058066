#pragma once

#include <weft/algorithm.h>
#include <weft/graph.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/program/program_plan.h"

namespace weft::fusion {

struct PlanOptions {
  Target target;
  bool fuse = true;  ///< If not, each op is a group of its own.
  bool fast_math = false;
  std::vector<std::string> disabled_passes;
};

/// Why a value is stored, and its users are in other groups.
struct Boundary {
  std::string value;
  std::string reason;
};

struct KernelSource;

/// Nodes that run as one kernel, or one node of a user's op.
struct Group {
  std::string name;         ///< As in kernel_name.h. Groups with one name share a schedule file.
  std::string fingerprint;  ///< Of its Funcs, and of what else its planned schedule relies on.
  /// "pointwise", "reduction", "scan", "matmul", "tensor_core", "attention" or "custom".
  std::string kind;
  std::vector<Node> nodes;             ///< Under the graph's names, after the lowering passes.
  std::vector<Boundary> boundaries;    ///< One for each output.
  Dim bytes_moved;                     ///< Read and written.
  Dim bytes_saved;                     ///< What its nodes would move one by one, less that.
  std::optional<Algorithm> algorithm;  ///< Absent for a user's op.
  std::string schedule;                ///< The text of a schedule file for the algorithm.
  bool may_be_small = false;           ///< Some values of the symbols need the schedule's guarded variant.
  std::shared_ptr<const KernelSource> source;
  std::filesystem::path file;  ///< Its place in a folder of schedules, once it has been given one.

  /// Equal for groups that can run the same compiled kernel.
  std::string kernel() const { return fingerprint + file.filename().string(); }
};

struct Plan {
  std::vector<Group> groups;
  /// A step for each group, in the same order. Those of a user's op have their `call`, and the rest lack a kernel.
  ProgramPlan program;
};

/// Cuts a typed graph into groups, lowers each to Funcs and writes a schedule for it. Compiles nothing. Thread-safe.
Plan plan_graph(const Graph& graph, const PlanOptions& options);

}  // namespace weft::fusion
