#pragma once

#include <optional>
#include <string>

#include "dsl/apply/apply.h"

namespace weft {

/// Lowers as far as storage folding. The result still has a Realize for each Func's storage, a Provide for each
/// definition and every loop under its name, with all bounds inferred.
ir::Stmt lower_loop_nest(const ScheduledGraph& scheduled);

/// The parts of a lowered loop's name, `<func>.s<stage>.<vars>`.
struct LoopName {
  std::string func;
  int stage = 0;
  std::string var;  ///< The leaf.
};
std::optional<LoopName> parse_loop_name(const std::string& name);

/// Refuses vectors, unrolling and folds that only the inferred bounds show to be too large, too small or unused.
void check_loop_nest(const ScheduledGraph& scheduled);

}  // namespace weft
