#pragma once

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// Its handler only records the request.
Handlers window_directive();

/// Plans each window, and gives its Funcs their stand-in schedule. The loop levels must be locked.
void place_in_windows(ApplyState& state);

}  // namespace weft
