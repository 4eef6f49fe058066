#pragma once

#include "dsl/kernel/tensor_core/match/fusion.h"

namespace weft::tensor_core {

/// For each dimension of a Func, the dimension of the product that it runs along.
using Order = std::vector<int>;

/// A product and the Funcs that follow it point by point. Until the operands have shown which dimension is which, the
/// product's first four take the axes in their order.
class Members {
 public:
  /// Refuses a product with too many dimensions.
  Members(const ir::Function& product, const FuncGraph& graph, const Requests& requests);

  std::vector<Expr> point_of(const ir::Function& member) const;

  /// Sets the fusion's members and sinks, in which `value` stands for the product.
  void gather_sinks(Fusion& fusion, const Expr& value) const;

 private:
  bool contains(const ir::Function& func) const { return orders_.contains(func.name()); }
  bool is_stored(const ir::Function& func) const;
  bool ends_epilogue(const ir::Function& source) const;
  /// Nothing unless the Func reads members only at its own point, with its Vars in any one order.
  std::optional<Order> pointwise_order(const ir::Function& func) const;

  ir::Function product_;
  const FuncGraph& graph_;
  std::map<std::string, Order> orders_;
  std::set<std::string> later_;       ///< Funcs that need a member, and are none.
  std::set<std::string> read_later_;  ///< What those read.
};

/// The product's dimensions as the first sink stores them, the innermost first.
Order stored_order(const Fusion& fusion);

/// Gives each of the product's dimensions its axis in the sinks, and returns the point that does so elsewhere.
Point name_sinks_axes(Fusion& fusion, const Order& axes);

}  // namespace weft::tensor_core
