#pragma once

#include <weft/compile.h>

namespace weft {

/// What other schedules are checked against: every Func at root, on the CPU, with exact floats. Its loops over pure
/// Vars are vectorised and parallel, which changes no bit.
Kernel compile_reference(const Algorithm& algorithm);

}  // namespace weft
