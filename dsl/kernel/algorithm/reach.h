#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The coordinates that are read along one dimension when an output's coordinate is v: from (scale·v + low) / divisor
/// to (scale·v + high) / divisor, rounded down.
struct Reach {
  bool follows = false;    ///< Whether they move with v.
  std::int64_t scale = 0;  ///< 0 if they do not, or at a rate that is not known.
  std::int64_t divisor = 1;
  Expr low, high;  ///< In the pipeline's arguments. Undefined where a clamp or the data decides.

  bool is_exact() const { return low.defined() && high.defined(); }
};

/// An input's name and one of its dimensions.
using InputAxis = std::pair<std::string, int>;

/// What the inputs' indices do as one dimension of an output moves.
std::map<InputAxis, Reach> reach_from(const FuncGraph& graph, const ir::Function& output, int dimension);

/// The same with nothing moving, so that an exact Reach is all that is ever read, whatever the outputs' sizes.
std::map<InputAxis, Reach> fixed_reach(const FuncGraph& graph);

}  // namespace weft
