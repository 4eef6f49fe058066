#pragma once

#include <weft/dispatch.h>

#include <string>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/dispatch/schedule_folder.h"

/// The stages of `compile`, for callers that need to stop between them.
namespace weft {

/// Runs the portable passes. An Error from here is the caller's mistake, so falling back to another plan cannot help.
Graph rewrite_graph(const Graph& graph, const GraphOptions& options);

fusion::PlanOptions plan_options(const GraphOptions& options);

/// The general plan, and then one for each specialization. Their programs lack only the kernels and `bind`.
std::vector<fusion::Plan> plans_of_rewritten(const Graph& rewritten, const GraphOptions& options);

/// The general plan alone.
fusion::Plan plan_rewritten(const Graph& rewritten, const GraphOptions& options);

/// The Program checks its inputs against `graph`, of which the passes may have dropped parts.
Program compile_rewritten(const Graph& graph, const Graph& rewritten, const GraphOptions& options);

/// Refuses a kernel that does not compute where the graph's tensors are.
void check_device(const GroupSchedule& group, Device computed_on, Device device);

/// Sends a message to `options.log`, or else to standard error.
void log_message(const GraphOptions& options, const std::string& message);

/// Writes a tuned schedule into `options.schedules` for each kernel of the graph that has none there. A winner is found
/// in the cache on disk, or else searched for at these values of the symbols. If that fails, it warns and writes the
/// planned one.
void tune_groups(const Graph& rewritten, const DimValues& dims, const GraphOptions& options, double seconds);

}  // namespace weft
