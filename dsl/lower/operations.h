#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/algorithm/func_graph.h"

namespace weft {

/// Counts arithmetic on values, as written: an inlined Func once for each call, with no index arithmetic or casts.
class OperationCounter {
 public:
  explicit OperationCounter(const FuncGraph& graph) : graph_(graph) {}

  struct Count {
    double operations = 0;
    double calls = 0;  ///< Of Funcs and inputs, inlined or not.
  };
  Count count(const std::vector<Expr>& values);

 private:
  const FuncGraph& graph_;
  std::map<std::pair<std::string, int>, Count> inlined_;
};

/// The same, but with equal subexpressions counted once. Inlined Funcs are not followed.
double distinct_operations(const std::vector<Expr>& values);

}  // namespace weft
