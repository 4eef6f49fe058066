#pragma once

#include "dsl/kernel/apply/apply_state.h"

namespace weft {

/// The handler of `split_scan`.
Handlers scan_directive();

}  // namespace weft
