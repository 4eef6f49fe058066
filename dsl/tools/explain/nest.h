#pragma once

#include <weft/explanation.h>

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/loop_nest.h"

namespace weft {

/// The loops that a kernel runs, before they are unrolled and vectorised. Its variable names are unique.
struct LoopNest {
  ScheduledGraph scheduled;  ///< As Weft's own passes have left it.
  ir::Stmt stmt;
  /// Outputs that share all their loops are merged into one Func. This maps each of its buffers to its former name.
  std::map<std::string, std::string> former_names;
  std::vector<Slide> slides;

  /// The algorithm's Funcs that a Func of the nest represents. Only a merged output has more than one.
  std::vector<std::string> members(const std::string& func) const;
};

/// Lowers a graph as far as the loop nest, with the same passes and checks as the compiler.
LoopNest lower_nest(ScheduledGraph scheduled);

/// Whether a call is the marker that wraps an update's value to record the update's index.
bool is_stage_mark(const ir::Call* call);

/// 0 for a Provide of a pure definition, and i + 1 for one of update i.
int stage_of(const ir::Provide* provide);

/// The loops, the storage and the specializations, with no bounds but the constant ones.
std::vector<LoopLine> loop_lines(const LoopNest& nest);

}  // namespace weft
