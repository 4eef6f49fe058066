#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// The coordinates that are read along one dimension, as a function of an output's coordinate v. They run from (scale·v
/// + low) / divisor to (scale·v + high) / divisor, rounded down.
struct AccessRange {
  bool follows = false;    ///< Whether the coordinates depend on v.
  std::int64_t scale = 0;  ///< 0 if they do not, or if the rate is unknown.
  std::int64_t divisor = 1;
  Expr low, high;  ///< Expressions of the pipeline's arguments. Undefined where a clamp or the data decides.

  bool is_exact() const { return low.defined() && high.defined(); }
};

/// An input's name and one of its dimensions.
using InputAxis = std::pair<std::string, int>;

/// Returns the range that is read of each input's dimension, as a function of one coordinate of an output.
std::map<InputAxis, AccessRange> access_ranges(const FuncGraph& graph, const ir::Function& output, int dimension);

/// The same with no output coordinate as v. An exact range is then all that is ever read, at any size of the outputs.
std::map<InputAxis, AccessRange> fixed_access_ranges(const FuncGraph& graph);

}  // namespace weft
