#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// An rfactor that a schedule has applied, reconstructed from the definitions that it produced.
struct Factoring {
  struct Split {
    std::string rvar;          ///< The RVar's name in the algorithm.
    std::string outer, inner;  ///< The halves' names in the scheduled graph.
    Expr factor;
  };
  ir::Function func;  ///< In the scheduled graph, like `partial`.
  int update = 0;
  ir::Function partial;
  std::vector<Split> splits;       ///< The splits that were made before the rfactor.
  std::vector<std::string> rvars;  ///< The update's reduction loops after the splits, innermost first.
};

/// How a graph that has been scheduled in Halide maps back to the algorithm that it started from.
struct Correspondence {
  Renaming names;  ///< Maps the scheduled graph's names to the algorithm's.
  std::vector<Factoring> factorings;
};

/// Throws if the generator itself calls an rfactor that could change the result. An rfactor that it calls under any
/// schedule is part of the algorithm, but must obey the same rule as a schedule's.
void check_factorings(const FuncGraph& algorithm);

/// Pairs the Funcs by their places in the call graph. Returns nothing if the graphs differ by more than rfactors. An
/// update may be rfactored once, after at most one split of each RVar.
std::optional<Correspondence> correspond(const FuncGraph& scheduled, const FuncGraph& algorithm);

/// The same for a scheduled copy, whose Funcs have kept their names but may have been inlined into each other.
std::optional<Correspondence> correspond_by_name(const FuncGraph& scheduled, const FuncGraph& algorithm);

}  // namespace weft
