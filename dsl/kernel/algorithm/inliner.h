#pragma once

#include <functional>
#include <map>
#include <string>

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Replaces calls of chosen Funcs by their definitions. Equal calls share one result, so a deep chain stays small.
class Inliner {
 public:
  /// Thrown when there are more than `limit` distinct calls.
  struct TooLarge {};

  Inliner(std::function<bool(const ir::Function&)> is_chosen, std::size_t limit)
      : is_chosen_(std::move(is_chosen)), limit_(limit) {}

  /// Inlines the chosen calls in `body`, and substitutes `vars` for its Vars.
  Expr expand(const Expr& body, const std::map<std::string, Expr>& vars);

 private:
  Expr instantiate(const ir::Call* call);

  std::function<bool(const ir::Function&)> is_chosen_;
  std::size_t limit_;
  std::map<Expr, Expr, ir::IRGraphDeepCompare> instances_;
};

}  // namespace weft
