#pragma once

#include <weft/dispatch.h>

namespace weft::test {

/// Checks a graph for each way in which the planner takes a long sum, on terms that make a running sum drift.
void check_long_reductions(const GraphOptions& options);
void check_long_products(const GraphOptions& options);

/// Checks that layer_norm gives zeros for constant rows, and that a large mean costs it and a variance no accuracy but
/// the rounding of that mean.
void check_centring(const GraphOptions& options);

}  // namespace weft::test
