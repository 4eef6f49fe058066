#pragma once

#include "dsl/kernel/apply/apply.h"

namespace weft {

/// Undoes the scheduling choices that could still fail at some sizes in the guarded variant, at some cost in speed.
/// Around a fused loop or a long sliding window, Halide's inferred bounds can pass the edge of an input even when every
/// tail is guarded. Expects locked loop levels.
void simplify_guarded_variant(const ScheduledGraph& scheduled);

}  // namespace weft
