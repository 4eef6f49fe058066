#pragma once

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// Halide accepts some combinations of directives and then compiles them wrongly. Where the choice was left to Weft
/// this makes a safe one, and otherwise it refuses. Expects a whole schedule, with its loop levels locked.
void avoid_hazards(ApplyState& state);

}  // namespace weft
