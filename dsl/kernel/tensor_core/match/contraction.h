#pragma once

#include <weft/schedule.h>

#include "dsl/kernel/algorithm/func_graph.h"
#include "dsl/kernel/tensor_core/match/factors.h"

namespace weft::tensor_core {

/// Throws the Error for a Func that is not what a directive needs, given the reason and perhaps a hint.
using Reject = std::function<void(const std::string& reason, const std::string& hint)>;

/// A Func with one in-place update. In these Exprs the levels of the depth axis stand for its reduction variables.
struct Reduction {
  Expr start;
  Expr update;  ///< In it, `running()` stands for the value so far.
  Expr predicate;
  Halide::Region ranges;  ///< Of each level.

  static Expr running(const Halide::Type& type = Halide::Float(32));
  /// What the update adds, or undefined if it does something else.
  Expr term() const;
};

/// The Func must be f32, or with `takes_integers` i32.
Reduction read_reduction(const ir::Function& func, const Reject& reject, bool takes_integers = false);

/// Whether two sums are known to run over the same terms.
bool are_same_ranges(const Halide::Region& a, const Halide::Region& b);

/// A Func that is `start` plus the sum of a term over the depth axis, with every inlined Func resolved.
struct Contraction : Term {
  Expr start;
  Halide::Region ranges;
};

/// Reads a Func as a matrix product, with `point` in place of its Vars. Refuses any other Func at `span`, with a
/// reason.
Contraction read_contraction(const ir::Function& func, const std::vector<Expr>& point, const FuncGraph& graph,
                             const Span& span);

/// Substitutes `point` for the Func's Vars in `body`, and inlines every Func for which `is_expanded` holds.
Expr expand_at(const Expr& body, const ir::Function& func, const std::vector<Expr>& point,
               const std::function<bool(const ir::Function&)>& is_expanded, const Span& span);

}  // namespace weft::tensor_core
