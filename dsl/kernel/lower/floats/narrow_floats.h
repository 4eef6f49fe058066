#pragma once

#include <weft/target.h>

#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// An f32 rounded to f16 or bf16 by integer arithmetic, to nearest with ties to even, as a u16.
Expr narrow_to_bits(const Halide::Type& type, const Expr& value);

/// Represents each bf16 in a GPU kernel as a u16, since Halide's GPU back ends abort on bf16. On OpenCL it does
/// the same for f16, which few devices have. Expects `define_operations` to have removed all arithmetic on them.
ir::Stmt hold_narrow_floats_as_bits(const ir::Stmt& kernel, const Target& target);

/// Leaves floats of 8 bits only where they are moved, or are viewed as bits.
void define_byte_floats(const FuncGraph& graph);

/// Then represents each of them as a u8.
ir::Stmt hold_byte_floats_as_bits(const ir::Stmt& stmt);

/// Halide cannot call CUDA's conversion to bf16, so from sm_80 `hold_narrow_floats_as_bits` calls an instruction that
/// nothing else uses, and this replaces it.
std::string spell_bf16_conversions(const std::string& ptx);

}  // namespace weft
