#pragma once

// What follows from an outline's reads.

#include "dsl/kernel/autoschedule/outline.h"

namespace weft::rules {

/// Passes what is known of the outputs' extents on to the Funcs that they read.
void infer_extents(Outline& outline);

/// Gives `Kind::lanes` to the reductions that keep interleaved partial results, and to the Funcs that fold those.
void find_lanes(Outline& outline);

/// Makes the outputs, which must have one shape, twins of the first, if all are pure and none is read.
void join_outputs(Outline& outline);

}  // namespace weft::rules
