#pragma once

#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Refuses directives that Halide would ignore, and misplaced GPU loops.
void check_effects(const ScheduledGraph& scheduled);

/// Refuses GPU loops that are nested wrongly, and a GPU target with none.
void check_gpu_loops(const ScheduledGraph& scheduled);

/// Halide checks placements only while it lowers, and knows no lines. Throws the cause of such an error at its
/// directive, with a remedy.
[[noreturn]] void explain_halide_error(const ScheduledGraph& scheduled, const std::string& message);

}  // namespace weft
