#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Halide leaves some scalar operations undefined on part of their operands' range, and each back end does something
/// else there. This gives such a cast, shift, division or modulo its one meaning, as an expression over the same
/// operands in which every back end agrees on each step. The result is undefined for any other node.
///
/// The steps are to be compiled as they stand, with exact floats, and not passed through here again.
Expr define_operation(const Expr& expr);

}  // namespace weft
