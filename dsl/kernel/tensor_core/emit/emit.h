#pragma once

#include <string>

#include "dsl/kernel/tensor_core/matrix_kernel.h"

namespace weft::tensor_core {

/// How many views, from the first on, have a place among a plan's tensor maps.
std::size_t mapped_views(const MatrixKernel& kernel, const MatrixPlan& plan);

/// The CUDA source of one plan: its constants, the epilogue and the entry point, around a main loop in kernels/.
std::string emit_kernel(const MatrixKernel& kernel, const MatrixPlan& plan);

/// The kernel that copies operands into aligned rows.
std::string emit_packer(const MatrixKernel& kernel);

/// The kernel that adds the sums of the parts of k, and runs the epilogue on them. If the product has statistics,
/// it merges those instead.
std::string emit_finisher(const MatrixKernel& kernel);

}  // namespace weft::tensor_core
