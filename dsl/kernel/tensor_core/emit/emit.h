#pragma once

#include <string>

#include "dsl/kernel/tensor_core/matrix_kernel.h"

namespace weft::tensor_core {

/// The CUDA source of one plan: its constants, the epilogue and the entry point, around a main loop in kernels/.
std::string emit_kernel(const MatrixKernel& kernel, const MatrixPlan& plan);

}  // namespace weft::tensor_core
