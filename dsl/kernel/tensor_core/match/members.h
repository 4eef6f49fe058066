#pragma once

#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// For each dimension of a Func, the dimension of the product that it runs along.
using DimensionOrder = std::vector<int>;

/// The ranges of those dimensions of a product that a consumer runs over with reduction variables.
using FixedRanges = std::map<int, Halide::Range>;

/// Until the operands show which dimension of a product is m, n or a batch, this variable stands for it.
constexpr int provisional_variable(int dimension) {
  return axis::variable(dimension % axis::depth, dimension / axis::depth);
}

/// A product and the pointwise consumers that can join its epilogue.
class EpilogueMembers {
 public:
  /// Refuses a product with too many dimensions.
  EpilogueMembers(const ir::Function& product, const FuncGraph& graph, const Requests& requests);

  std::vector<Expr> point_of(const ir::Function& member) const;

  /// Fills in `members` and `sinks`, with `value` in place of each read of the product.
  void gather_sinks(FusedProduct& fusion, const Expr& value) const;

 private:
  bool contains(const ir::Function& func) const { return orders_.contains(func.name()); }
  bool is_stored(const ir::Function& func) const;
  bool ends_epilogue(const ir::Function& source) const;
  /// Returns nothing unless the Func reads members only at its own point, always with the same permutation of its Vars.
  std::optional<DimensionOrder> pointwise_order(const ir::Function& func) const;

  ir::Function product_;
  const FuncGraph& graph_;
  std::map<std::string, DimensionOrder> orders_;
  std::set<std::string> later_;       ///< Funcs that depend on a member but run after the kernel.
  std::set<std::string> read_later_;  ///< The Funcs that they read.
};

/// The product's dimensions as the first sink stores them, the innermost first. Those that it lacks follow.
DimensionOrder stored_order(const FusedProduct& fusion, const ir::Function& product);

/// Gives dimension d the variable `variables[d]` in the sinks and in the region. Returns the substitution that does so
/// in other expressions.
Point name_dimensions(FusedProduct& fusion, const std::vector<int>& variables);

}  // namespace weft::tensor_core
