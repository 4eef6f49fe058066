#pragma once

#include "dsl/schedule/syntax.h"

namespace weft {

/// Runs a file's statements. Ignores its requirements.
Schedule evaluate_schedule(const SyntaxTree& tree, const ScheduleContext& context);

/// Runs a file's statements as far as its last `param`.
std::vector<ScheduleFile::Param> evaluate_params(const SyntaxTree& tree, const ScheduleContext& context);

}  // namespace weft
