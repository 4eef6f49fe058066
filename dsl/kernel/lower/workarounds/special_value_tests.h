#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Halide promises LLVM that fast arithmetic gives no NaN or infinity, and LLVM then drops even an exact test for one.
/// This rewrites each such test of a fast result on the host, which is a comparison with itself or with an infinity, or
/// a `min` or `max` that an infinity bounds, as an equal expression that LLVM does not take for one.
ir::Stmt disguise_special_value_tests(const ir::Stmt& stmt);

}  // namespace weft
