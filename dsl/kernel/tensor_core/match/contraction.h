#pragma once

#include <weft/schedule.h>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft::tensor_core {

/// Throws the Error for a Func that is not what a directive needs, given the reason and perhaps a hint.
using Reject = std::function<void(const std::string& reason, const std::string& hint)>;

/// An f32 Func with one in-place update over one reduction variable, for which the depth axis stands in these Exprs.
struct Reduction {
  Expr start;
  Expr update;  ///< In it, `running()` stands for the value so far.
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
  Expr first, count;  ///< The range of the depth axis.
};

/// Reads a Func as a matrix product, with `point` in place of its Vars. Refuses any other Func at `span`, with a
/// reason.
Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span);

/// A buffer through which a reduction does not step evenly.
struct UnevenRead {
  ir::Function reduction;
  std::string buffer;
};

/// Says which Funcs to store so that these reads become even. With `may_divide`, a reduction's own indices may divide.
std::string copy_hint(const std::vector<UnevenRead>& reads, const FuncGraph& graph, bool may_divide = false);

/// Substitutes `point` for the Func's Vars in `body`, and inlines every Func for which `is_expanded` holds.
Expr expand_at(const Expr& body, const ir::Function& func, const std::vector<Expr>& point,
               const std::function<bool(const ir::Function&)>& is_expanded, const Span& span);

}  // namespace weft::tensor_core
