#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Works around Halide's promise to LLVM that fast arithmetic gives no NaN or infinity, on which LLVM drops even an
/// exact test for one. Such a test is a comparison of a value with itself or with an infinity, or a `min` or `max` that
/// an infinity bounds. This rewrites each on the host as an equal expression that LLVM does not recognise.
ir::Stmt disguise_special_value_tests(const ir::Stmt& stmt);

}  // namespace weft
