#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Where coordinates choose between loads of different buffers, as in a concatenation, this cuts the innermost CPU loop
/// at the parts' ends. Only the vectors that span an end then still choose.
ir::Stmt split_loops_at_choices(const ir::Stmt& stmt);

}  // namespace weft
