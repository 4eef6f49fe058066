#pragma once

#include <string>

#include "dsl/kernel/autoschedule/outline.h"
#include "dsl/tools/tune/space.h"
#include "dsl/tools/tune/task.h"

namespace weft::tune {

using rules::Outline;

inline constexpr const char* structure_name = "structure";

Outline outline_of(const Task& task);

/// The schedules that rules can write for any algorithm: where each Func is computed, and the shape of its loops.
Space structure_space(const Task& task, const Outline& outline);

/// The space around an exported schedule. Its split factors are knobs, and it has `fast_math` where the rules would.
Space adopted_space(const std::string& name, const Schedule& schedule, const Task& task, const Outline& outline);

}  // namespace weft::tune
