#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Keeps NaN, infinity, denormals and a zero's sign through `abs` and the conversions between float types, outside GPU
/// kernels. Halide tells LLVM that a conversion never meets the first two, and its emulations and AVX-512's instruction
/// for bf16 lose some of each.
ir::Stmt mend_host_operations(const ir::Stmt& stmt, const Halide::Target& target);

}  // namespace weft
