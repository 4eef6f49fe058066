#pragma once

#include <optional>
#include <string>

#include "dsl/kernel/algorithm/ir.h"

namespace weft::window {

/// What an index is away from the borders: its variable plus `offset`, wherever `condition` holds.
struct Interior {
  Expr offset;  ///< It does not use the variable.
  Expr condition;
  bool only_clamps = true;  ///< If so, a point beyond the border moves no further than the border itself.
};

/// Sees through clamps, mirrors and wraps. Gives nothing for an index that does not step by one with the variable.
std::optional<Interior> interior_of(const Expr& index, const std::string& variable);

/// A condition that implies `condition` for every value of the variable from `first` to `last`.
Expr throughout(const Expr& condition, const std::string& variable, const Expr& first, const Expr& last);

}  // namespace weft::window
