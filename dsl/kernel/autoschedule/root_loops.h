#pragma once

// What the CPU's and the GPU's rules do alike for the Func that has a group's loops.

#include <functional>
#include <string>

#include "dsl/kernel/autoschedule/draft.h"
#include "dsl/kernel/autoschedule/groups.h"

namespace weft::rules {

/// The only stage of a wrapper of this node.
Stage wrapper_stage(const Node& node);

struct RootLoops {
  std::string func;  ///< The group's root, or its wrapper.
  Chain& calls;      ///< Those on its first stage.
};

/// Adds the directives for a stage's loops, and returns the innermost loop, which twins share.
using StageWriter = std::function<std::string(Chain&, const Stage&)>;

/// Places that Func at root, and calls `write` for each of its stages. A wrapper has only the stage `copy`.
RootLoops write_root(Draft& draft, const Group& group, const Stage& copy, const StageWriter& write);

}  // namespace weft::rules
