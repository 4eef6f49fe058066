#pragma once

// Consumers of a product that are not pointwise, and that its kernel can still compute.

#include "dsl/kernel/tensor_core/match/members.h"

namespace weft::tensor_core {

/// If all that reads the product is reductions along one of its dimensions, Funcs of their results, and pointwise
/// Funcs, and none has loops of its own, this fills in the members, the sinks and the statistics, and returns that
/// dimension's range. `value` is the product at its own point. Everything is in provisional variables.
std::optional<FixedRanges> gather_row_reductions(FusedProduct& fusion, const ir::Function& product, const Expr& value,
                                                 const FuncGraph& graph, const Requests& requests);

/// The same if the product's only reader is an update that adds it at indices read from data. It returns the ranges of
/// that update's domain.
std::optional<FixedRanges> gather_scatter(FusedProduct& fusion, const ir::Function& product, const Expr& value,
                                          const FuncGraph& graph, const Requests& requests);

}  // namespace weft::tensor_core
