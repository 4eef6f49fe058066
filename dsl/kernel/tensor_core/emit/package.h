#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "dsl/kernel/tensor_core/matrix_kernel.h"

namespace weft::tensor_core {

/// Emits and compiles each plan.
std::vector<Binary> compile_plans(const MatrixKernel& kernel, const std::vector<Plan>& plans);

/// The bytes of a `matrix::Package` of these plans.
std::string make_package(const MatrixKernel& kernel, const std::vector<Plan>& plans);

/// The plan that a launch on these arguments would take, and its blocks, if persistent ones fit one to a
/// multiprocessor.
std::pair<Plan, std::int64_t> foresee_launch(const MatrixKernel& kernel, const std::vector<long long>& words,
                                             int multiprocessors);

}  // namespace weft::tensor_core
