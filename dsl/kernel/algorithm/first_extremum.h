#pragma once

// An update that keeps the first greatest or least term with its position, as Halide's argmax() and argmin() do.
// If ties go to the lower position, its steps can run in any order and give the same bits.

#include <optional>
#include <vector>

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

struct FirstExtremum {
  int value = 0;     ///< The element of the Tuple that is compared.
  int position = 0;  ///< The one that counts the steps.
  bool is_greatest = true;
  std::vector<Expr> terms;  ///< What each element becomes when a step wins.

  /// The values of such an update, with ties settled by position.
  std::vector<Expr> combine(const std::vector<Expr>& best, const std::vector<Expr>& offered) const;
};

/// It matches only a Func's first update, so that partial results can start as the Func does.
std::optional<FirstExtremum> as_first_extremum(const ir::Function& func, const ir::Definition& update);

}  // namespace weft
