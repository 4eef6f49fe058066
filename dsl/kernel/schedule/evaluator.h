#pragma once

#include "dsl/kernel/schedule/schedule_limits.h"
#include "dsl/kernel/schedule/syntax.h"

namespace weft {

/// Runs a file's statements. Ignores its requirements.
Schedule evaluate_schedule(const SyntaxTree& tree, const ScheduleContext& context,
                           std::size_t max_iterations = schedule_limits::iterations);

/// Runs a file's statements as far as its last `param`.
std::vector<ScheduleFile::Param> evaluate_params(const SyntaxTree& tree, const ScheduleContext& context);

}  // namespace weft
