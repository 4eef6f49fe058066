#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Where an edge is repeated, Halide gathers a vector lane by lane, at ten times the cost of a load. This loads the
/// lanes inside the edge at once, and fills the rest from the two ends. For CPU code.
ir::Stmt widen_clamped_loads(const ir::Stmt& stmt, const Halide::Target& target);

}  // namespace weft
