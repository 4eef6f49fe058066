#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dsl/tools/explain/nest.h"
#include "dsl/tools/explain/value_numbering.h"

namespace weft {

/// All that is known of a schedule at one size.
struct WarningContext {
  const LoopNest& nest;
  const ExecutionCounts& executions;
  const ArgumentValues& arguments;
  const Machine& machine;
  const std::map<const NestStatement*, PointCost>& costs;
  const Explanation& explanation;
  std::map<std::string, double> least_ops;  ///< Of each Func, if no point were computed twice.
};

struct Remedy {
  std::string words;
  std::string lines;  ///< To be added to the end of the schedule.
};

struct Advice {
  std::vector<Remedy> remedies;
  std::string otherwise;  ///< The hint if none of those works.
};

/// A warning whose remedy is not chosen yet.
struct Finding {
  std::string kind;
  std::string func;
  Span span;
  std::string message;
  Advice advice;
  /// A remedy has worked if no finding has this topic any more. It is the same for faults that turn into each other.
  std::string topic = kind + " " + func;
};

/// With no remedy, the hint is the finding's `otherwise`.
Warning make_warning(const Finding& finding, const Remedy* remedy = nullptr);

/// The choices that are legal but slow, each at the directive that made it.
std::vector<Finding> find_slow_choices(const WarningContext& context);

/// Why the guarded variant runs, from the fast variant's nest and the check that it fails.
Finding warn_of_guarded(const LoopNest& fast, const FailedCheck& failure, const Explanation& explanation);

}  // namespace weft
