#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "dsl/kernel/tensor_core/matrix_kernel.h"
#include "runtime/cuda/matrix_choice.h"

namespace weft::tensor_core {

/// Emits and compiles each plan.
std::vector<Binary> compile_plans(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans);

/// The bytes of a `matrix::Package` of these plans.
std::string make_package(const MatrixKernel& kernel, const std::vector<MatrixPlan>& plans);

/// Those of the fast plans that a launch of this size may choose, on any GPU of the target's kind.
std::vector<MatrixPlan> plans_for_size(const MatrixKernel& kernel, const matrix::Problem& problem);

struct PredictedLaunch {
  MatrixPlan plan;
  matrix::Choice choice;
  std::int64_t blocks;
};

/// Predicts what a launch with these arguments would choose. It assumes that a multiprocessor holds one persistent
/// block.
PredictedLaunch predict_launch(const MatrixKernel& kernel, const std::vector<long long>& words, int multiprocessors);

}  // namespace weft::tensor_core
