#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "dsl/kernel/tensor_core/matrix_kernel.h"

namespace weft::tensor_core {

/// Emits and compiles each plan.
std::vector<Binary> compile_plans(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans);

/// The bytes of a `matrix::Package` of these plans.
std::string make_package(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans);

/// Predicts the plan that a launch with these arguments would choose, and its number of blocks. It assumes that a
/// multiprocessor holds one persistent block.
std::pair<MatrixPlan, std::int64_t> predict_launch(const MatrixKernel& kernel, const std::vector<long long>& words,
                                                   int multiprocessors);

}  // namespace weft::tensor_core
