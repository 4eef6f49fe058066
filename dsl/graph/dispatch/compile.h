#pragma once

#include <weft/dispatch.h>

#include <string>

#include "dsl/graph/codegen/plan.h"
#include "dsl/graph/dispatch/schedule_folder.h"

/// The stages of `compile`, for callers that need to stop between them.
namespace weft {

/// Runs the portable passes. What it throws is the caller's mistake, which no other plan would mend.
Graph rewrite_graph(const Graph& graph, const GraphOptions& options);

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

}  // namespace weft
