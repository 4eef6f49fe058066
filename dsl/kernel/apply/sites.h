#pragma once

#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// A loop at which another Func could be placed.
struct Site {
  std::string func;
  std::string var;  ///< Its leaf name.
  ir::ForType type = ir::ForType::Serial;

  bool matches(const Halide::LoopLevel& level) const;
};

/// Loops, the outermost first.
using Sites = std::vector<Site>;

struct FuncPlacement {
  Sites around_uses;  ///< The loops that enclose every use of the Func. These are its legal compute levels.
  Sites around;       ///< The loops that enclose its computation.
};

/// Returns each Func's position in the loop nest. A loop shared by compute_with counts only for its own Func.
std::map<std::string, FuncPlacement> placements_of(const FuncGraph& graph);

/// Returns `around` followed by the definition's own loops.
Sites sites_in(const ir::Function& func, const ir::Definition& definition, const Sites& around);

/// Whether a Func's storage outlives one computation of it, so that Halide may slide a window over it.
bool may_slide(const ir::Function& func);

/// For a Func that may slide, the number of loops between its store level and its compute level.
int loops_in_window(const ir::Function& func, const Sites& around);

/// For a Func that may slide, returns a producer whose storage has a shorter lifetime, or null. Such a producer holds
/// only what the new part of the window needs, so a tile that strays outside that part overwrites results with garbage.
const ir::Function* short_lived_producer(const ir::Function& func, const FuncGraph& graph);

/// Whether a Func is stored at a GPU block's level in registers or on the stack, where each thread has its own copy.
bool is_in_block_registers(const ir::Function& func, const FuncGraph& graph);

/// Each Func, and the index of its stage, that has loops and may run outside any GPU kernel.
std::vector<std::pair<ir::Function, int>> stages_on_host(const FuncGraph& graph);

}  // namespace weft
