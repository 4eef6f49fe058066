#pragma once

#include <weft/kernel_group.h>
#include <weft/schedule.h>
#include <weft/target.h>

#include <memory>
#include <string>
#include <vector>

#include "dsl/graph/partition/primitives.h"
#include "runtime/program/program_plan.h"

namespace weft::fusion {

struct KernelSource;

/// A group, with what only the compiler needs to know of it.
struct Group : KernelGroup {
  std::string fingerprint;       ///< Of its Funcs, and of what else its planned schedule relies on.
  bool may_need_guards = false;  ///< Its sizes, or some values of the symbols, need the guarded variant.
  std::shared_ptr<const KernelSource> source;

  /// Equal for groups that can run the same compiled kernel.
  std::string kernel() const { return fingerprint + file.filename().string(); }
};

struct Plan {
  std::vector<Group> groups;
  /// A step for each group, in the same order. Those of a user's op have their `call`, and the rest lack a kernel.
  ProgramPlan program;
  std::string file_name, file_text;  ///< Of its plan file, if there is a folder of schedules.
};

/// Cuts a typed graph into groups, lowers each to Funcs and writes a schedule for it. Compiles nothing. Thread-safe.
Plan plan_graph(const Graph& graph, const PlanOptions& options);

/// Gives a group that is one node of a `GeneratorOp` its name, its algorithm and the op's schedule for the target, and
/// gives its step the scalars. It is an Error if no schedule applies, or if that one leaves work for a GPU on the CPU.
void plan_generator(const Graph& graph, const Target& target, Group& group, ProgramPlan::Step& step);

}  // namespace weft::fusion
