#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/access.h"
#include "dsl/kernel/tensor_core/settings.h"

namespace weft::tensor_core {

/// What a schedule says that bears on tensor cores.
struct Requests {
  std::map<std::string, Settings> settings;  ///< By Func.
  std::set<std::string> own_loops;           ///< The Funcs whose loops it arranges, which no epilogue may take.
  std::set<std::string> fast_math;
};

/// What makes a product attention: its left operand is exp(score − base), for some base of each row, and is never
/// stored. Rows are queries, the depth runs along the keys, and the first batch along the heads.
struct Softmax {
  /// What an expression may read, each as its `sum_variable`. A score has `dot`, and an epilogue the rest.
  enum Value { weighted, total, peak, base, dot };

  Expr score;   ///< To be multiplied by `factor`.
  Expr factor;  ///< Positive, and the same everywhere. Undefined for 1.
  Expr visible;
  Expr first, size;  ///< Of the sum in a dot product.
  Expr group;        ///< How many heads share their keys and values.
};

/// One kernel's work: a product, perhaps a second with the same `a`, and the pointwise Funcs that follow.
struct Fusion {
  /// A Func that the kernel stores.
  struct Sink {
    ir::Function func;
    std::vector<int> axes;     ///< Of its dimensions.
    std::vector<Expr> values;  ///< In the axes and the sums.
  };

  Settings settings;
  std::vector<std::string> products;
  std::vector<std::string> members;  ///< The other Funcs that it computes, stored or not.
  /// `a`, then each product's `b`. For attention q, k and v, where the columns of q and k run along their dot product
  /// and the first batch of k and v counts their own heads.
  std::vector<Access> operands;
  Expr first, count;  ///< Of the depth axis.
  std::optional<Softmax> softmax;
  std::vector<Sink> sinks;
  bool fast_math = false;  ///< Whether all its Funcs allow that.

  Halide::Type element() const { return operands.front().call().type; }
  /// Where each value of each sink goes.
  std::vector<Access> outputs() const;
};

/// The epilogue ends at the pipeline's outputs, at a Func placed at root, and before a use that is not pointwise or
/// that has loops of its own. Refuses a product that tensor cores cannot compute.
Fusion fuse(const ir::Function& product, const FuncGraph& graph, const Requests& requests);

}  // namespace weft::tensor_core
