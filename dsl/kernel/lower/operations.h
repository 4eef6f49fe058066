#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// Whether a call reads a Func or an input.
bool is_access(const ir::Call* call);

/// Whether a node is arithmetic, and not a constant, a name, a cast, a read or a hint.
bool is_operation(const Expr& expr);

/// Counts arithmetic on values, as written: an inlined Func once for each call, with no index arithmetic or casts.
class OperationCounter {
 public:
  explicit OperationCounter(const FuncGraph& graph) : graph_(graph) {}

  struct Count {
    double operations = 0;
    double calls = 0;  ///< The calls of Funcs and inputs, inlined or not.
  };
  Count count(const std::vector<Expr>& values);

 private:
  const FuncGraph& graph_;
  std::map<std::pair<std::string, int>, Count> inlined_;
};

/// Counts operations as `OperationCounter` does, but without following inlined Funcs.
double own_operations(const std::vector<Expr>& values);

/// Whether `own_operations` would exceed a limit even with equal subexpressions counted once.
bool has_more_distinct_operations(const std::vector<Expr>& values, double limit);

}  // namespace weft
