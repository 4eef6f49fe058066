#pragma once

#include <weft/schedule.h>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft::tensor_core {

/// Throws the Error for a Func that is not what a directive needs, given the reason and perhaps a hint.
using Reject = std::function<void(const std::string& reason, const std::string& hint)>;

/// An f32 Func with one update in place over one reduction variable. Its Exprs are in its own Vars and the depth axis.
struct Reduction {
  Expr start;
  Expr update;  ///< In which `running()` is the value so far.
  Expr predicate;
  Expr first, count;

  static Expr running();
  /// What the update adds, or undefined if it does something else.
  Expr term() const;
};

Reduction read_reduction(const ir::Function& func, const Reject& reject);

/// A Func that is `start + Σ f32(left)·f32(right)` over one reduction variable, which here is the depth axis.
struct Contraction {
  Expr start;
  Expr left, right;   ///< Loads, with every inlined view resolved.
  Expr first, count;  ///< Of the depth axis.
};

/// Reads a Func's definition, with `point` in place of its Vars. Refuses at `span`, with the reason, any that is no
/// matrix product.
Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span);

/// The definition's `body`, with `point` in place of the Func's Vars and no call left to a Func that `is_expanded`.
Expr expand_at(const Expr& body, const ir::Function& func, const std::vector<Expr>& point,
               const std::function<bool(const ir::Function&)>& is_expanded, const Span& span);

}  // namespace weft::tensor_core
