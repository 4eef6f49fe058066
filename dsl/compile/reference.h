#pragma once

#include <weft/compile.h>

namespace weft {

/// What other schedules are checked against: every Func at root, on the CPU, with exact floats. Its loops over pure
/// Vars are vectorised and parallel, which changes no bit.
Kernel compile_reference(const Algorithm& algorithm);

/// Its schedule. A Func whose region has no bound, since the data says where it is read, stays inline.
Schedule reference_schedule(const Algorithm& algorithm);

}  // namespace weft
