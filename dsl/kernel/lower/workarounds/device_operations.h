#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Works around Halide's CUDA back end, so that a kernel's operations have the results that they have on the CPU. That
/// back end fuses a product with a sum, and calls a library that flushes denormals and approximates square roots.
ir::Stmt mend_cuda_operations(const ir::Stmt& kernel);

/// Does the same for Halide's OpenCL back end, which rounds constants to f32, divides by an unsigned zero, and calls
/// functions that do not exist.
ir::Stmt mend_opencl_operations(const ir::Stmt& kernel);

}  // namespace weft
