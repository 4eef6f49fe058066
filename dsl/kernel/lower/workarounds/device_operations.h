#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Gives the operations of one kernel the results that they have on the CPU, where Halide's back end would not.
/// On CUDA it fuses a product with a sum, and calls a library that flushes denormals and approximates square roots.
ir::Stmt mend_cuda_operations(const ir::Stmt& kernel);

/// On OpenCL it rounds constants to f32, divides by an unsigned zero, and names functions that do not exist.
ir::Stmt mend_opencl_operations(const ir::Stmt& kernel);

}  // namespace weft
