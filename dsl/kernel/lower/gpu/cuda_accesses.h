#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Gives the loads and stores of one CUDA kernel the widths that suit their memory.
/// - A 32-bit input element whose place in an aligned group of four is known is read by loading that group. LLVM then
///   shares one wide load among a stencil's taps, and narrows those that only one tap uses.
/// - An aligned vector of a buffer moves in pieces of 16 bytes, whatever its elements.
/// - A thread's own storage is read and written lane by lane, or else LLVM may not keep it in registers.
ir::Stmt resize_cuda_accesses(const ir::Stmt& kernel);

}  // namespace weft
