#pragma once

#include <weft/kernel_group.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <cstdint>
#include <memory>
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

struct KernelSource;

/// A group, with what only the compiler needs to know of it.
struct Group : KernelGroup {
  std::string fingerprint;    ///< Of its Funcs, and of what else its planned schedule relies on.
  bool may_be_small = false;  ///< Some values of the symbols need the schedule's guarded variant.
  std::shared_ptr<const KernelSource> source;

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
