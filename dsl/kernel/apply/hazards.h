#pragma once

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// Halide accepts some combinations of directives and then compiles them wrongly. Where the choice was left to Weft
/// this makes a safe one, and otherwise it refuses. Expects a whole schedule, with its loop levels locked.
void avoid_hazards(ApplyState& state);

/// Whether `avoid_hazards` guards the splits of a Func's pure definition that name no tail strategy.
bool needs_guarded_tails(const ir::Function& func, const FuncGraph& graph);

}  // namespace weft
