#pragma once

#include <weft/explanation.h>

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/apply/apply.h"
#include "dsl/kernel/lower/loop_nest.h"

namespace weft {

/// The loops that a kernel runs, before they are unrolled and vectorised. No name in it hides another.
struct Nest {
  ScheduledGraph scheduled;  ///< As Weft's own passes have left it.
  ir::Stmt stmt;
  /// Outputs that share all their loops are one Func here. This gives the former name of each of its buffers.
  std::map<std::string, std::string> former_names;
  std::vector<Slide> slides;

  /// The Funcs of the algorithm that a Func of the nest stands for: nearly always, itself alone.
  std::vector<std::string> members(const std::string& func) const;
};

/// Takes the compiler's path as far as the loop nest, and refuses what it would refuse on the way. Uses the graph up.
Nest lower_nest(ScheduledGraph scheduled);

/// Whether a call only tells which update its first argument is the value of.
bool is_stage_mark(const ir::Call* call);

/// 0 for a Provide of a pure definition, and i + 1 for one of update i.
int stage_of(const ir::Provide* provide);

/// The loops, the storage and the specializations, with no bounds but the constant ones.
std::vector<LoopLine> loop_lines(const Nest& nest);

}  // namespace weft
