#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// An f32 rounded to f16 or bf16 by integer arithmetic, to nearest with ties to even, as a u16.
Expr narrow_to_bits(const Halide::Type& type, const Expr& value);

/// Holds each bf16 in a GPU kernel as its bits, and each f16 too if asked, since Halide's back ends abort on the first
/// and few OpenCL devices have the second. Expects `define_operations` to have left them no arithmetic.
ir::Stmt hold_narrow_floats_as_bits(const ir::Stmt& kernel, bool f16_too);

}  // namespace weft
