#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Rewrites each vector reduction that sums four adjacent products of bytes in i32, so that x86 runs it on VNNI or on
/// AVX2's instructions for pairs. The results are exact on both, whatever the bytes' signs.
ir::Stmt use_byte_dot_products(const ir::Stmt& stmt, const Halide::Target& target);

}  // namespace weft
