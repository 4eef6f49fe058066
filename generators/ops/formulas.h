#pragma once

// Decompositions of the row-wise ops into primitive ones. A graph makes a node of each step, and a generator a Func.

#include <string>
#include <vector>

namespace weft::ops {

struct FormulaStep {
  std::string name;
  std::string op;                   ///< A graph's op. A reduction is along the row.
  std::vector<std::string> inputs;  ///< Earlier steps, or the formula's operands.
};

/// The last step is the result.
using Formula = std::vector<FormulaStep>;

/// Its operand is `value`.
inline Formula softmax() {
  return {{"peak", "reduce_max", {"value"}},
          {"shifted", "sub", {"value", "peak"}},
          {"weights", "exp", {"shifted"}},
          {"total", "sum", {"weights"}},
          {"share", "div", {"weights", "total"}}};
}

/// Its operands are `value` and `eps`. The caller applies any gain.
inline Formula rms_norm() {
  return {{"squares", "mul", {"value", "value"}},
          {"mean", "mean", {"squares"}},
          {"floored", "add", {"mean", "eps"}},
          {"factor", "rsqrt", {"floored"}},
          {"normal", "mul", {"value", "factor"}}};
}

}  // namespace weft::ops
