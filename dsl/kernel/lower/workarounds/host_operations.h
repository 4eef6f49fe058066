#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Works around Halide's CPU back ends, which lose NaN, infinity, denormals or a zero's sign in `abs` and in
/// conversions between float types. Halide tells LLVM that a conversion never meets a NaN or an infinity. Its emulated
/// conversions, and AVX-512's instruction for bf16, also mishandle some of these values.
ir::Stmt mend_host_operations(const ir::Stmt& stmt, const Halide::Target& target);

}  // namespace weft
