#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Guards alone do not make every size work: around a fused loop or a long window, the bounds that Halide infers can
/// pass the edge of an input. This gives up those choices, at some cost in speed. Expects locked loop levels.
void simplify_guarded_variant(const ScheduledGraph& scheduled);

}  // namespace weft
