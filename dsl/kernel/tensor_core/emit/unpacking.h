// A GPU converts integers to floats slowly, and a decoded operand converts every element. These rewrites put the bits
// of a small integer straight into a float's fraction instead, and compute two 16-bit floats in one instruction where
// that gives the same values.
#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft::tensor_core {

/// A u32 that holds two floats rounded to f16 or bf16, the first in its lower half.
Expr rounded_pair(const Halide::Type& type, const Expr& first, const Expr& second);

}  // namespace weft::tensor_core
