#pragma once

#include <set>
#include <string>
#include <vector>

#include "dsl/tools/tune/task.h"

namespace weft::tune {

/// Funcs that one directive puts on tensor cores.
struct MatrixKernel {
  std::string product;
  std::string directive;
  std::set<std::string> members;  ///< With the product.
};

/// Those that the matchers accept once every operand with arithmetic of its own is stored. They share no Func.
std::vector<MatrixKernel> find_matrix_kernels(const Task& task);

}  // namespace weft::tune
