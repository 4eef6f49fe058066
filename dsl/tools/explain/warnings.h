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

Warning make_warning(const std::string& kind, const std::string& func, const Span& span, const std::string& message,
                     const std::string& hint);

/// The choices that are legal but slow, each at the directive that made it and with a remedy.
std::vector<Warning> find_warnings(const WarningContext& context);

/// Why the guarded variant runs, from the fast variant's nest and the check that it fails.
Warning warn_of_guarded(const LoopNest& fast, const FailedCheck& failure, const Explanation& explanation);

}  // namespace weft
