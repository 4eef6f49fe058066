#pragma once

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// The handlers for these directives only record their arguments.
Handlers tensor_core_directives();

/// Plans the kernels that those directives ask for, once every other directive has been applied and checked.
void place_on_tensor_cores(ApplyState& state);

}  // namespace weft
