#pragma once

#include <weft/algorithm.h>
#include <weft/target.h>

#include <set>
#include <string>
#include <vector>

namespace weft::rules {

/// Funcs that one directive puts on tensor cores.
struct MatrixKernel {
  std::string product;
  std::string directive;
  std::set<std::string> members;  ///< The Funcs that the kernel computes, the product included.
  /// On the way to a product's operands: the Funcs that only say where to load, and those that must be stored.
  std::set<std::string> views, stored;
  bool has_wide_operands = false;
};

/// Finds the kernels that would match if each operand that does arithmetic were computed at root. They share no member.
std::vector<MatrixKernel> find_matrix_kernels(const Algorithm& algorithm, const Target& target);

}  // namespace weft::rules
