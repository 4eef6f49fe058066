#pragma once

// For each kind of warning, the lines that may end it if they are added to the schedule, the most promising first.
// These are only proposals. `explain_schedule` tries them, and offers the first that works.

#include "dsl/tools/explain/access_patterns.h"
#include "dsl/tools/explain/warnings.h"

namespace weft {

/// A Func that is stored outside the loop at which it is computed.
struct SlidingWindow {
  std::string func;
  const NestStatement* realize = nullptr;
  const NestStatement* loop = nullptr;  ///< The innermost loop between the two levels that has several iterations.
  double productions = 0;
  double points = 0;         ///< The points that its first stage computes.
  double needed_points = 0;  ///< Those that are asked of it, which leaves out the tails of its own splits.
};

std::vector<SlidingWindow> windows_of(const ExecutionCounts& executions);

/// A loop of the nest, as a schedule names it.
struct NamedLoop {
  NamedLoop(const LoopNest& nest, const NestStatement* loop);

  LoopName name;
  std::string stage;  ///< `f` or `f.update(0)`.
  std::string var;
  std::int64_t extent = 0;
  ir::ForType type;
  bool is_reduction = false;  ///< Whether the order of its steps may matter.
  bool is_fused = false;
};

/// Handing a task to a thread takes about as long as this many operations and stores.
inline constexpr double tiny_task = 4096;

Advice advise_on_recompute(const WarningContext& context, const FuncCounts& func);
Advice advise_on_stride(const WarningContext& context, const StridedAccess& access);
/// `work` is that of all the loop's tasks.
Advice advise_on_tiny_tasks(const WarningContext& context, const NestStatement* loop, double work);
/// `work` is that of the serial loops around the Provide.
Advice advise_on_serial(const WarningContext& context, const NestStatement* provide, double work);
Advice advise_on_sliding(const WarningContext& context, const SlidingWindow& window);
Advice advise_on_folding(const WarningContext& context, const SlidingWindow& window);

}  // namespace weft
