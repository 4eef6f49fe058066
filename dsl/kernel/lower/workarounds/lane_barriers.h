#pragma once

// Halide puts no barrier between stages that `gpu_lanes` spreads over a warp, since it takes the lanes to run in step.
// From sm_70 they do not: a lane with less to do can read shared memory before the others have written it.

#include <string>

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Keeps Halide from cutting the loops around a producer that lanes compute. It would cut each lane's loop at a step of
/// its own, so that a lane computed its share of a tile after the others had used that tile.
void keep_lanes_together(const FuncGraph& graph);

/// Makes the lanes wait for each other wherever they may pass values through memory.
ir::Stmt synchronise_lanes(const ir::Stmt& stmt, const FuncGraph& graph, const Halide::Target& target);

/// Defines the function that those waits call, for which Halide has no intrinsic.
std::string define_lane_barrier(const std::string& ptx);

}  // namespace weft
