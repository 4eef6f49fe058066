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

struct Placement {
  Sites around_uses;  ///< Those that enclose every use, and so the legal levels.
  Sites around;       ///< Those that enclose the Func where it is computed.
};

/// Where each Func stands in the loop nest. Loops shared through compute_with count for their own Func alone.
std::map<std::string, Placement> placements_of(const FuncGraph& graph);

/// The loops of one definition, inside those around its Func.
Sites sites_in(const ir::Function& func, const ir::Definition& definition, const Sites& around);

/// Whether a Func's storage outlives one computation of it, so that Halide may slide a window over it.
bool may_slide(const ir::Function& func);

/// For a Func that may slide, how many of the loops around its computation are inside its storage.
int loops_in_window(const ir::Function& func, const Sites& around);

/// For a Func that may slide, a producer that does not keep its values for as long, or null. A tile that strays from
/// the new part of the window finds nothing of such a producer there, and overwrites good values with garbage.
const ir::Function* short_lived_producer(const ir::Function& func, const FuncGraph& graph);

/// Whether a Func is stored for a whole GPU block, in memory of which each thread has its own copy.
bool is_in_block_registers(const ir::Function& func, const FuncGraph& graph);

/// Whether every Func that has loops runs on the GPU.
bool runs_wholly_on_gpu(const FuncGraph& graph);

}  // namespace weft
