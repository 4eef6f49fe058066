#pragma once

#include "dsl/kernel/schedule/syntax.h"

namespace weft {

/// Refuses a word that names no target and no element type.
void check_feature(const std::string& word, const Span& span);

/// Refuses anything but features joined by `||`, `&&` and `!`.
void check_requirement(const Expression& condition);

/// Expects a checked condition.
bool requirement_holds(const Expression& condition, const ScheduleContext& context);

}  // namespace weft
