#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Whether each arm loads a buffer that the other does not.
bool chooses_buffers(const ir::Select& choice);

/// A `select` evaluates both its arms. Where coordinates choose between loads of different buffers, as in a
/// concatenation, this skips an arm that no lane of the vector takes.
ir::Stmt skip_unchosen_loads(const ir::Stmt& stmt, bool on_gpu);

}  // namespace weft
