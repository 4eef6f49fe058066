#pragma once

#include "dsl/kernel/algorithm/ir.h"

namespace weft {

/// Halide gathers a load with a clamped index lane by lane, at ten times the cost of a vector load. This loads the
/// lanes that are in range at once, and fills the others from the two edge elements. It is for CPU code.
ir::Stmt widen_clamped_loads(const ir::Stmt& stmt, const Halide::Target& target);

}  // namespace weft
