#pragma once

#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Refuses directives that Halide would ignore, and misplaced GPU loops.
void check_effects(const ScheduledGraph& scheduled);

/// Refuses GPU loops that are nested wrongly, and a GPU target with none.
void check_gpu_loops(const ScheduledGraph& scheduled);

/// Halide checks loop levels only while it lowers, and its errors have no source location. This turns such a message
/// into an Error at the directive that caused it, with a hint.
[[noreturn]] void explain_halide_error(const ScheduledGraph& scheduled, const std::string& message);

}  // namespace weft
