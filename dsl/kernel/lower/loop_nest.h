#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// The parts of a lowered loop's name, `<func>.s<stage>.<vars>`.
struct LoopName {
  std::string func;
  int stage = 0;
  std::string var;  ///< The last of the dotted parts, which is the schedule's name for the loop.
};
std::optional<LoopName> parse_loop_name(const std::string& name);

/// A Func's window that slides along a loop.
struct Slide {
  std::string func;
  LoopName loop;
};

/// Lowers as far as storage folding. The result still has a Realize for each Func's storage, a Provide for each
/// definition and every loop under its name, with all bounds inferred. It does not show what slid, but `slides` does.
ir::Stmt lower_loop_nest(const ScheduledGraph& scheduled, std::vector<Slide>* slides = nullptr);

/// Refuses vectors, unrolling and folds that only the inferred bounds show to be too large, too small or unused.
void check_loop_nest(const ScheduledGraph& scheduled);
/// The same, given what `lower_loop_nest` made of the graph.
void check_loop_nest(const ScheduledGraph& scheduled, ir::Stmt nest);

}  // namespace weft
