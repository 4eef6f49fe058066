#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// An rfactor that a schedule has applied, worked out from the definitions that it left.
struct Factoring {
  struct Split {
    std::string rvar;          ///< The algorithm's name.
    std::string outer, inner;  ///< The scheduled graph's.
    Expr factor;
  };
  ir::Function func;  ///< In the scheduled graph, like `partial`.
  int update = 0;
  ir::Function partial;
  std::vector<Split> splits;       ///< Made before it.
  std::vector<std::string> rvars;  ///< The update's reduction loops after the splits, innermost first.
};

/// What a graph that Halide has scheduled is to the algorithm that it started from.
struct Correspondence {
  Renaming names;  ///< To the algorithm's, for all that it has.
  std::vector<Factoring> factorings;
};

/// Holds the rfactors that a generator makes under any schedule, and that are therefore part of its algorithm, to the
/// rule for a schedule's. Throws an Error for one that could change the result.
void check_factorings(const FuncGraph& algorithm);

/// Pairs the Funcs by who calls whom. Nothing if the graphs differ in shape by more than rfactors, each of them made
/// once on an update and after at most one split of each RVar.
std::optional<Correspondence> correspond(const FuncGraph& scheduled, const FuncGraph& algorithm);

/// The same for a scheduled copy, whose Funcs have kept their names but may have been inlined into each other.
std::optional<Correspondence> correspond_by_name(const FuncGraph& scheduled, const FuncGraph& algorithm);

}  // namespace weft
