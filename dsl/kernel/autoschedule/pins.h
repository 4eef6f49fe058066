#pragma once

// A partial schedule pins what it mentions, and the rules fill in the rest. A Func whose loops it shapes keeps them,
// and only gains vectors and threads if it has none. Its producers are then placed among those loops.

#include <string>
#include <vector>

#include "dsl/kernel/autoschedule/draft.h"

namespace weft::rules {

/// Gives the outline the `pins` of a schedule's text. Throws if the text has a mistake that no further line could mend.
void add_pins(Outline& outline, const Algorithm& algorithm, const Target& target, const std::string& text,
              const Schedule& schedule);

/// As `write_cpu_group`, for a Func at root that has pinned loops.
std::vector<int> write_pinned_group(Draft& draft, int root);

/// Gives a Func's pinned loops the vectors that they lack, and at root the threads too.
void complete_pinned_loops(Draft& draft, Chain& calls, const Node& node, bool is_at_root);

}  // namespace weft::rules
