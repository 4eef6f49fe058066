#pragma once

#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {

/// What may be done to the steps of an update without changing its result, but for the rounding of floats.
enum class Freedom {
  none,
  runs,  ///< Runs of consecutive steps may be reduced apart, if the results are then combined in order.
  any,
};

/// Decides from a short list of operations that are each known to be associative. Halide's own table also holds some
/// that are not, and takes an argmax to be commutative though its ties depend on the order.
Freedom freedom_of(const ir::Function& func, const ir::Definition& update);

/// `max(a, b)` gives `b` if either is NaN, so a NaN term would discard all the terms before it, whose set depends on
/// the order. This makes the running value the second operand of a float reduction's `min` and `max`, which skips the
/// NaN.
void put_running_value_last(const ir::Function& func, ir::Definition update);

}  // namespace weft
