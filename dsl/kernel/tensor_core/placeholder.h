#pragma once

#include <memory>
#include <vector>

#include "dsl/kernel/tensor_core/matrix_kernel.h"

/// Halide knows nothing of tensor cores, so each Func that such a kernel stores is redefined as a placeholder: a loop
/// on one GPU thread that reads what the kernel reads. Halide infers bounds, checks buffers, allocates and copies for
/// it as for any GPU loop. After lowering, a launch replaces the loop.
namespace weft::tensor_core {

using MatrixKernels = std::vector<std::shared_ptr<const MatrixKernel>>;

/// Plans a kernel for each request, and puts its placeholders in the graph. The loop levels must be locked.
MatrixKernels insert_placeholders(FuncGraph& graph, Requests requests, const Target& target);

/// The kernel that stores this Func, or null.
const MatrixKernel* kernel_storing(const MatrixKernels& kernels, const std::string& func);

/// Whether a call is only part of a placeholder, and does no work.
bool is_placeholder(const ir::Call& call);

/// The box of each sink whose placeholder is in a lowered loop, in variables that are defined outside the loop.
std::map<std::string, Halide::Region> placeholders_in(const ir::Stmt& loop, const MatrixKernels& kernels);

}  // namespace weft::tensor_core
